# Any CPU. It needs no data, and is the default where there is no GPU.
format_version: 1
precision: int8-dynamic
max_error: 1.0        # a faint candidate's box can move far; each output is also checked as a whole
min_tube_iou: 0.8
check_frames: 48
