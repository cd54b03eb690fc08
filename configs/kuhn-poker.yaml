# Self-play on TextArena's Kuhn poker with a tiny model, made from scratch: no key, a few minutes on 2 cores.
# It first imitates random players, to learn the moves, and then plays both seats against itself.
seed: 1

game: { textarena: KuhnPoker-v0 }

demonstrations: { agent: random, games: 600 }
sft_dataset: { held_out: 0.02 }
sft:
  base: { layers: 2, width: 64, heads: 4, feed_forward: 128, vocabulary: 420 }
  learning_rate: 4.0e-3
  epochs: 2
  device: cpu

sampling: { max_tokens: 8 }
serving: { engine: cpu }

grpo:
  self_play: true
  earlier_versions: { share: 0.25, every: 5 }
  updates: 20
  tasks: 16
  group_size: 6
  learning_rate: 3.0e-4
  device: cpu

evaluation: { pairs: 400, concurrency: 96 }
