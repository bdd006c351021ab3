"""OWL-ViT, which finds the regions of a frame."""
