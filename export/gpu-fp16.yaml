# NVIDIA GPUs, through TensorRT or ONNX Runtime. It is the default where there is one.
format_version: 1
precision: fp16
max_batch: 16
max_error: 0.05
min_tube_iou: 0.95
check_frames: 32
