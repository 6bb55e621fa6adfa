"""Promotion: the gate, registering, champion backups, and the manual registry commands."""
