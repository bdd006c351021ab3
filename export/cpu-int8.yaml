# Any CPU, faster and slightly less exact. It needs no data.
format_version: 1
precision: int8-dynamic
max_batch: 1          # activations are scaled by batch, so one frame must not affect another
max_error: 1.0        # a faint candidate's box can move far; each output is also checked as a whole
min_tube_iou: 0.8
check_frames: 48
