# Qwen2.5-14B-Instruct on one 24 GB card: QLoRA to train, and 8-bit weights to play. docs/one-card.md explains it.
#   OPENAI_API_KEY=… makto run qwen2.5-14b-24gb --records PATH/TO/EXPERT/RECORDS --max-cost 100
seed: 1

game:
  board: 9p_seer_witch_guard
  language: zh

agents:
  # Prices are dollars per million tokens, for --max-cost. Check them against your own bill.
  gpt-4o-mini: { type: openai, model: gpt-4o-mini, price: { input: 0.15, output: 0.6 } }

sft:
  base: Qwen/Qwen2.5-14B-Instruct
  lora: { rank: 16, alpha: 32 }
  quantization: nf4
  optimizer: adamw_8bit
  max_length: 8192
  device: cuda

# The SFT and KTO models are adapters of one base, so one server plays both.
serving:
  engine: vllm
  quantization: fp8
  vllm_args: [--max-model-len, 12288]

battle:
  games: 300
  concurrency: 8
  seating:
    pool: { sft: 3, gpt-4o-mini: 1 }
    required: [sft]

verification:
  judge: gpt-4o-mini

kto_dataset:
  balance:
    label: { good: 0.6, bad: 0.4 }

kto:
  lora: { rank: 16, alpha: 32 }
  quantization: nf4
  optimizer: adamw_8bit
  batch_size: 16
  max_length: 8192
  keep_best: true
  device: cuda

evaluation:
  pairs: 100
  concurrency: 8
