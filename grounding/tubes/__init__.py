"""From scores to spans and boxes."""
