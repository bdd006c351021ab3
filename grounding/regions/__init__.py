"""The detector, and the regions that it finds."""
