# INT8 as Q/DQ nodes, for TensorRT or a CPU. Give --videos: ranges are measured on your footage.
format_version: 1
precision: int8-static
max_batch: 4
max_error: 1.0
min_tube_iou: 0.6
check_frames: 48
calibration_frames: 32
