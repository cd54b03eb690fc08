# yaml-language-server: $schema=makto.schema.json
# As it stands, this trains a tiny model on a CPU. The lines that are commented out lead to a real one.
#   makto doctor makto.yaml          checks this machine, and every endpoint named here
#   makto run makto.yaml --dry-run   estimates the bill
#   makto run makto.yaml
seed: 1

game:
  board: 7p_seer_witch
  language: en
  # For tiny models. Remove it for a pretrained one.
  style: terse

# Models behind an API, as opponents and judges. Keys stay in the environment.
agents:
  # gpt: { type: openai, model: gpt-4o-mini, price: { input: 0.15, output: 0.6 } }

# What SFT imitates: a script's games, human records, or both.
demonstrations: { agent: flawed, games: 200 }
# records: [path/to/expert/records]

sft:
  # The sizes of a new model, or a name such as Qwen/Qwen2.5-7B-Instruct.
  base: { layers: 2, width: 64, heads: 4, feed_forward: 128, vocabulary: 600 }
  # For a tiny model. Remove it for a pretrained one, whose default depends on lora.
  learning_rate: 4.0e-3
  # lora: { rank: 16 }

# How the run's own models answer. A pretrained one needs about 2048 tokens.
sampling: { max_tokens: 64 }

battle:
  games: 100
  concurrency: 64
  # By default the model plays itself.
  # seating: { pool: { sft: 3, gpt: 1 }, required: [sft] }

verification:
  # With no judge, speeches are checked against the record by rules.
  # judge: gpt

kto:
  # Remove this too for a pretrained model.
  learning_rate: 3.0e-4

# Deals that the new model and its parent each play from both sides. More give a narrower interval.
evaluation: { pairs: 100, concurrency: 64 }
