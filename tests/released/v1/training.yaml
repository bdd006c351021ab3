format_version: 1
output: training
start_from: checkpoint.safetensors
labels: {train: labels.jsonl, validation: labels.jsonl, test: labels.jsonl, videos: videos}
regions: {index: index, preset: fast, bundle: bundle}
model: {layers: 2, trust: 1.0}
schedule:
  seed: 1
  steps: 4
  scenes_per_batch: 1
  sentences_per_scene: 2
  false_share: 0
  learning_rate: 0.001
  anneal: false
  relation_steps: 0
  relation_learning_rate: 0.01
  validate_every: 2
  workers: 0
  loss: {alignment: 1.0, regression: 0.001, spatial: 1.0, overlap: 0.5, departure: 0.2}
