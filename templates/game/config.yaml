# A tiny model first imitates the winners of random games, and then learns to beat a perfect player from its rewards alone.
seed: 1
game: { module: ./game.ts }

demonstrations: { agent: random, games: 3000 }
sft_dataset: { winners_only: true }
sft:
  base: { layers: 2, width: 64, heads: 4, feed_forward: 128, vocabulary: 320 }
  learning_rate: 4.0e-3
  device: cpu

sampling: { max_tokens: 16 }
serving: { engine: cpu }

grpo:
  learners: [first]
  opponent: sensible
  updates: 30
  tasks: 8
  group_size: 8
  learning_rate: 5.0e-4
  device: cpu

evaluation: { pairs: 200, concurrency: 64 }
