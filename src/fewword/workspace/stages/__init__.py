"""What each DVC stage runs."""
