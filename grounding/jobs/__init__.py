"""A batch job: its spec, its plan, and its run on Ray."""
