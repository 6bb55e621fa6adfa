"""Users' labelled and unlabelled rows."""
