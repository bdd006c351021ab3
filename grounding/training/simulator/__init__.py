"""Simulated region graphs with known answers."""
