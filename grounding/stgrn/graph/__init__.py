"""Windows of regions, linked through time."""
