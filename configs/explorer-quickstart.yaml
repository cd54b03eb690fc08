# Multi-episode GRPO on two puzzles with a tiny model, made from scratch: no key, no download, a few minutes on 2 cores.
# It starts from a script that mostly ignores what it has seen, and learns from its wins to use earlier episodes.
seed: 1

game:
  name: puzzles
  style: terse
  tasks:
    train_tasks: &tasks
      - { env_id: game:GuessTheNumber-v0-easy, max_number: 9, max_turns_per_episode: 2, total_step_cap: 6, test_size: 200 }
      - { env_id: rockpaperscissors, min_dom: 0.8, max_turns_per_episode: 1, total_step_cap: 4, test_size: 200 }
    val_tasks: *tasks

demonstrations: { agent: flawed, games: 16000 }
sft_dataset: { held_out: 0.005 }
sft:
  base: { layers: 2, width: 64, heads: 4, feed_forward: 128, vocabulary: 400 }
  learning_rate: 4.0e-3
  batch_size: 48
  games_per_batch: 10
  device: cpu

sampling: { max_tokens: 4 }
serving: { engine: cpu }

grpo:
  updates: 50
  tasks: 16
  group_size: 8
  validation_tasks: 128
  concurrency: 128
  learning_rate: 6.0e-4
  loss_type: grpo
  epsilon_high: 0.28
  device: cpu

evaluation: { pairs: 400, concurrency: 128 }
