"""The query path: retrieve windows, ground them, and refine the tubes into hits."""
