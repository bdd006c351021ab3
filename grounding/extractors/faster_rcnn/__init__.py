"""Faster R-CNN, the detector of the STGRN paper."""
