"""Verdicts on hits, and what a sentence learns from them with nothing but the index."""
