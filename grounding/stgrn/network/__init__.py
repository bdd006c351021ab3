"""The graph network, in PyTorch."""
