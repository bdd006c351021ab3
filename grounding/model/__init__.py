"""STGRN, the evidence and the training-free scorer."""
