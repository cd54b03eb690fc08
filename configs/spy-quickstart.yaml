# GRPO on Who is the Spy with a tiny model, made from scratch: no key, no download, a few minutes on 2 cores.
# The civilians start from a script that often overlooks a spy's slip, and learn from their wins alone.
seed: 1

game: { name: spy, style: terse, players: 6, spies: 2 }

demonstrations: { agent: flawed, games: 1500 }
sft_dataset: { winners_only: true, held_out: 0.02 }
sft:
  base: { layers: 2, width: 64, heads: 4, feed_forward: 128, vocabulary: 320 }
  learning_rate: 4.0e-3
  device: cpu

sampling: { max_tokens: 16 }
serving: { engine: cpu }

grpo:
  learners: [civilians]
  opponent: flawed
  updates: 20
  tasks: 16
  group_size: 6
  learning_rate: 3.0e-4
  device: cpu

evaluation: { pairs: 400, concurrency: 96 }
