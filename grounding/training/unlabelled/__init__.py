"""Scenes made from real video that nobody has labelled."""
