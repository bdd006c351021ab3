"""Finding videos, and decoding them into sampled frames."""
