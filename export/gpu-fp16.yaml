# NVIDIA GPUs, through TensorRT or ONNX Runtime. It is the default where there is one.
format_version: 1
precision: fp16
max_batch: 64
max_error: 0.2        # set by the boxes of faint candidates, which never reach a tube
min_tube_iou: 0.95
check_frames: 32
