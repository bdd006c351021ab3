"""What the detector saw, and the index that keeps it."""
