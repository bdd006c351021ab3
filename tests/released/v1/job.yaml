format_version: 1
sources: [videos]
output: output
sentences:
  - a man in a suit
  - {id: rider, sentence: "who is riding the bicycle?", start_s: "0:01", end_s: 3.5}
queries: queries.csv
model: bundle
preset: fast
engine: onnx-cpu
decoder: pyav
top_k: 2
threshold: 0.01
keep: all
index: index
videos: null
limit: 10
max_failed: 0.5
retry_failed: true
address: null
metrics_port: null
metrics_host: 127.0.0.1
attempts: 2
decode_timeout_s: 100
worker_timeout_s: 500
commit_every_s: 1
pools:
  model: {min: 1, max: 1}
  decode: {min: 1, max: 2}
  link: {min: 1}
  select: {max: 1}
  use_gpus: false
  actors_per_gpu: 1
  cpus_per_model: 1
