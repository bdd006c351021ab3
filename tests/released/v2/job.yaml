format_version: 1
sources: [videos]
exclude: ["*.part.mp4"]
output: output
sentences:
  - a man in a suit
  - {id: rider, sentence: "who is riding the bicycle?", video: "car*.mp4"}
model: bundle
preset: fast
engine: onnx-cpu
top_k: 2
threshold: 0.01
index: index
segment_s: 30
prune: true
strict: false
