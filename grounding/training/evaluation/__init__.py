"""Accuracy figures. They need no PyTorch."""
