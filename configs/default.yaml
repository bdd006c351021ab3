# The shipped checkpoint's second stage, on real video with no labels. The first stage is
# `grounding train` alone. docs/model.md names the videos.
format_version: 1
output: out/default
start_from: out/training/best.safetensors
unlabelled:
  train: [data/rooms]
  validation: [data/streets]
schedule:
  steps: 600
  learning_rate: 0.001
  validate_every: 200
  loss: {alignment: 0.2, spatial: 2.0, overlap: 1.0, departure: 0.5}
