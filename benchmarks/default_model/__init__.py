"""How the shipped model is trained and validated."""
