# The shipped model, trained further on your own labels: grounding train configs/fine-tune.yaml
format_version: 1
output: out/fine-tune
start_from: default
labels:
  train: data/train.jsonl
  # validation: data/validation.jsonl  # without it, videos of `train` are held out
  videos: data/videos                  # not needed where the labels have full paths
# regions: {index: index}              # one that has these videos saves detecting them again
# The steps, the learning rate and how often to validate follow the number of labels.
