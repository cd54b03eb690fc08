# A tiny model imitates random players of a Python environment, and then learns by playing itself. It needs no key.
#   makto doctor config.yaml
#   makto run config.yaml
seed: 1
game: { module: ./matches.py, players: 2, arguments: { most: 9 } }

demonstrations: { agent: random, games: 1000 }
sft:
  base: { layers: 2, width: 64, heads: 4, feed_forward: 128, vocabulary: 300 }
  learning_rate: 4.0e-3
  device: cpu

sampling: { max_tokens: 4 }
serving: { engine: cpu }

grpo:
  self_play: true
  updates: 20
  tasks: 8
  learning_rate: 5.0e-4
  device: cpu

evaluation: { pairs: 200, concurrency: 64 }
