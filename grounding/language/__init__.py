"""From a sentence to its phrases and tokens."""
