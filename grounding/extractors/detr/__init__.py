"""DETR, RT-DETR and the other detectors of transformers that have a fixed list of classes."""
