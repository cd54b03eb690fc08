# The MaKTO paper's training settings for Qwen2.5-14B-Instruct, with a smaller pool: full fine-tuning, for which it used
# 8 A100s, and vLLM. On one 80 GB card, add `lora: {rank: 16}` to sft and kto, and remove their learning rates.
#   OPENAI_API_KEY=… makto run qwen2.5-14b --records PATH/TO/EXPERT/RECORDS --max-cost 500
seed: 1

game:
  board: 9p_seer_witch_guard
  language: zh

agents:
  # Prices are dollars per million tokens, for --max-cost. Check them against your own bill.
  gpt-4o: { type: openai, model: gpt-4o, price: { input: 2.5, output: 10 } }
  gpt-4o-mini: { type: openai, model: gpt-4o-mini, price: { input: 0.15, output: 0.6 } }

sft_dataset:
  # The paper adds 380 rows on game terms, 372 on strategy and 12,000 of general data.
  mix: []

sft:
  base: Qwen/Qwen2.5-14B-Instruct
  learning_rate: 1.0e-6
  warmup_ratio: 0.05
  epochs: 3
  sharding: fsdp
  device: cuda

serving:
  engine: vllm
  vllm_args: [--max-model-len, 16384]

battle:
  games: 1500
  concurrency: 64
  seating:
    pool: { sft: 3, gpt-4o: 1, gpt-4o-mini: 1 }
    required: [sft]

verification:
  judge: gpt-4o

kto_dataset:
  balance:
    rows: 20000
    label: { good: 0.6, bad: 0.4 }

kto:
  desirable_weight: 0.7
  undesirable_weight: 1.0
  learning_rate: 1.0e-6
  batch_size: 16
  warmup_steps: 150
  epochs: 20
  # Unlike the paper, which keeps the last of its 20 epochs.
  keep_best: true
  sharding: fsdp
  device: cuda

evaluation:
  pairs: 200
  concurrency: 64
