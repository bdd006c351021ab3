# grounding submit jobs/archive.yaml --address http://HEAD:8265
format_version: 1
sources: [s3://my-archive/cameras]
output: s3://my-results/deliveries
index: s3://my-results/index
model: s3://my-results/bundles/gpu-fp16
sentences:
  - a person carrying a box
  - a white van
top_k: all
keep: found
max_failed: 0.01
metrics_port: 9464
metrics_host: 0.0.0.0
pools:
  use_gpus: true
  actors_per_gpu: 2
  model: {min: 1, max: 32}
