# The shipped checkpoint's second stage, on real video with no labels. The first stage is
# `grounding train` alone. docs/model.md names the videos.
format_version: 1
output: out/default
start_from: out/training/best.safetensors
unlabelled:
  train: [data/rooms]
  validation: [data/streets]
  max_trust: 0.5  # at 1, the spans of postures such as "a person sitting" grow too long
schedule:
  steps: 600
  learning_rate: 0.001
  validate_every: 200
  loss: {alignment: 0.2, spatial: 2.0, overlap: 1.0, departure: 0.5}
