"""Trains and scores STGRN's ablations and the papers' baselines."""
