"""The runtimes that execute a graph: ONNX Runtime, TensorRT and PyTorch."""
