"""The page of `grounding serve`, and its server."""
