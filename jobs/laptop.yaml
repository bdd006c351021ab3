# grounding run --job jobs/laptop.yaml
# Relative paths are from the folder that the command is run in. docs/jobs.md lists every key.
format_version: 1
sources: [videos]
output: out/laptop
sentences:
  - a man in a suit
  - who is riding the bicycle?
top_k: 3
index: out/index
