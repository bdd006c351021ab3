"""Users' labels and verdicts: reading them, matching them to videos, and saving them."""
