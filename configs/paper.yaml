# STGRN as in "Where Does It Exist", on VidSTG: grounding train configs/paper.yaml
format_version: 1
output: out/paper
glove: data/glove.840B.300d.txt
vidstg:
  train: data/vidstg/train_annotations.json
  validation: data/vidstg/val_annotations.json
  test: data/vidstg/test_annotations.json
  trajectories: data/vidor/annotations
  videos: data/vidor/videos
# Without this the relation classifier learns from VidOR's relations.
visual_genome:
  relationships: data/vg/relationships.json
  images: data/vg/images
model:
  evidence: false
  stride: 1            # 5 frames a second
  width: 256
  frame_width: 256
  word_width: 300
  layers: 2
  clip_widths: [8, 16, 32, 64, 96, 128, 164, 196]
schedule:
  steps: 50000         # ten passes; the paper does not say how many it made
  scenes_per_batch: 16
  sentences_per_scene: 1
  false_share: 0
  learning_rate: 0.001
  anneal: false
  relation_steps: 10000
  relation_learning_rate: 0.001
  validate_every: 5000
  workers: 4
  loss: {alignment: 1.0, regression: 0.001, spatial: 1.0}
