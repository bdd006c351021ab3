# The shipped model, trained further on your own labels: grounding train configs/fine-tune.yaml
format_version: 1
output: out/fine-tune
start_from: default
labels:
  train: data/train.jsonl
  validation: data/validation.jsonl
  videos: data/videos
schedule:
  steps: 1000
  learning_rate: 0.0005
  validate_every: 100
