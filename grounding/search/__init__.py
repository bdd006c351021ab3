"""From regions to tubes."""
