"""From a checkpoint to a bundle, with PyTorch."""
