"""A job's spec and queries, and what is left to do of it."""
