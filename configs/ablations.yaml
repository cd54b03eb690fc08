# The MaKTO paper's ablations at the quickstart's size: makto sweep ablations. docs/ablations.md has the results.
game:
  board: 9p_seer_witch_guard
  language: en
  style: terse

# As in the paper, SFT sees both boards, and KTO only the Guard's.
demonstrations: { agent: flawed, games: 600, boards: [9p_seer_witch_guard, 9p_seer_witch_hunter] }
sft_dataset:
  kinds: [action, speech, vote]
  held_out: 0.02

sft:
  base: { layers: 2, width: 64, heads: 4, feed_forward: 128, vocabulary: 600 }
  learning_rate: 4.0e-3
  games_per_batch: 2
  device: cpu

sampling: { max_tokens: 32 }
serving: { engine: cpu }

# Scripts stand in for the paper's pool of other models.
battle:
  games: 300
  concurrency: 64
  seating: { pool: { champion: 3, flawed: 1, sensible: 1 }, required: [champion] }

kto_dataset:
  held_out: 0.05
  balance:
    label: { good: 0.5, bad: 0.5 }

# The variants get different numbers of rows, so each takes the same number of steps.
kto:
  learning_rate: 3.0e-4
  sft_weight: 0.1
  epochs: 10
  max_steps: 200
  max_held_out_rows: 200
  device: cpu

evaluation:
  pairs: 150
  concurrency: 96

sweep:
  seeds: [1, 2, 3]
  variants:
    full method: {}
    outcome labels: { labels.rules: outcome }
    self-play only: { battle.seating: { self_play: champion } }
    no gameplay: { kto_dataset.source: demonstrations }
    hunter board: { evaluation.board: 9p_seer_witch_hunter }
