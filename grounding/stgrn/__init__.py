"""One window's way from regions to tubes."""
