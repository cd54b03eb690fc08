# A pretrained model through every stage on a CPU. docs/smollm2.md has the results.
# SFT learns from the records. The few games after it only show that each stage runs: smollm2-battles gains from KTO.
#   makto run smollm2 --records PATH/TO/EXPERT/RECORDS
seed: 1

game:
  board: 7p_seer_witch
  language: en
  # So small a model does not end a sentence by itself.
  max_text_length: 40

records: [../data_sample]

sft:
  base: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: { rank: 16, alpha: 32 }
  learning_rate: 1.0e-3
  batch_size: 4
  games_per_batch: 1
  max_steps: 40
  # A late turn repeats a transcript of thousands of tokens, which would take most of the time.
  max_length: 1500
  device: cpu

sampling: { temperature: 0.7, max_tokens: 256, timeout_s: 1800 }
serving: { engine: cpu }

battle: { games: 3 }

kto:
  lora: { rank: 16, alpha: 32 }
  learning_rate: 1.0e-4
  batch_size: 8
  games_per_batch: 1
  max_steps: 4
  max_held_out_rows: 8
  device: cpu

evaluation: { pairs: 1 }
