"""The networks and the linear methods that turn contexts into a vector."""
