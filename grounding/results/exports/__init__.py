"""Hits in the forms that other tools read."""
