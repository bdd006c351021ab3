"""Scoring tubes against known answers."""
