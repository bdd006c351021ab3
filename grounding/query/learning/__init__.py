"""What a sentence learns from labels, with nothing but the index."""
