"""Jobs: the spec, the Ray actors and their coordinator."""
