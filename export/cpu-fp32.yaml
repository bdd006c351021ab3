# Any CPU or GPU. It gives PyTorch's answers.
format_version: 1
precision: fp32
regions: 20           # K, the regions kept in each frame
max_batch: 2          # frames in one call; larger batches are split
max_patches: 576      # the largest frame that a preset may ask for, in 32-pixel patches
max_error: 0.001      # against PyTorch FP32, in any output of any graph
min_tube_iou: 0.999   # the mean, against PyTorch FP32's tubes
check_frames: 16      # how many detected frames the tubes are compared on
