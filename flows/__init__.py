"""The Prefect flows, one to a file. They are imported as `fewword.flows`."""
