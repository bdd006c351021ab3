"""TensorRT 10 and 11, through its own Python API."""
