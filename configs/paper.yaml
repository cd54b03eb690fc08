# The MaKTO paper's main experiment (arXiv 2501.14225) at 14B, with its pool, row counts and held-out games.
# Each ablation is one changed line, marked ABLATION below. Copy this file, and fill in the two other SFT models.
#   makto run paper --records PATH/TO/EXPERT/RECORDS --dry-run
seed: 1

game:
  # ABLATION, a board that KTO never saw: afterwards, makto eval KTO SFT --config paper --board 9p_seer_witch_hunter
  board: 9p_seer_witch_guard
  language: zh

agents:
  # Prices are dollars per million tokens. Check them against your own bill.
  gpt-4o: { type: openai, model: gpt-4o, price: { input: 2.5, output: 10 } }
  gpt-4o-mini: { type: openai, model: gpt-4o-mini, price: { input: 0.15, output: 0.6 } }
  # Make these two with makto train sft, from the same rows and from Qwen2.5-72B-Instruct and Llama-3.1-8B-Instruct.
  sft-72b: { type: checkpoint, model: ./sft-qwen2.5-72b, serving: { gpus: [4, 5, 6, 7], tensor_parallel: 4 } }
  sft-llama: { type: checkpoint, model: ./sft-llama-3.1-8b, serving: { gpus: [3] } }
  # The paper's judge was Claude 3.5 Sonnet. Name one that is still served.
  claude:
    type: compatible
    base_url: https://api.anthropic.com/v1
    api_key_env: ANTHROPIC_API_KEY
    model: claude-3-5-sonnet-20241022
    answer_format: text
    max_tokens: 3200
    price: { input: 3, output: 15 }

sft_dataset:
  # Of 382 games, leaving 331.
  held_out: 51
  # The paper's 25,000 rows include 380 on game terms, 372 on strategy and 12,000 of general data: list your files.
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
  gpus: [0, 1]
  vllm_args: [--max-model-len, 16384]

battle:
  # Enough for 20,000 rows without many copies. The paper does not say how many it played.
  games: 3000
  concurrency: 64
  # ABLATION, self-play: seating: { self_play: sft }
  seating: { pool: { sft: 1, sft-72b: 1, sft-llama: 1, gpt-4o: 1, gpt-4o-mini: 1 }, required: [sft] }

labels:
  # ABLATION, labels by the game's result: rules: outcome
  rules: paper

verification:
  judge: claude

kto_dataset:
  # ABLATION, no gameplay: source: records
  source: battles
  balance:
    rows: 20000
    label: { good: 0.6, bad: 0.4 }

kto:
  desirable_weight: 0.7
  undesirable_weight: 1.0
  learning_rate: 1.0e-6
  batch_size: 16
  # A game gives about 7 rows, so a step still holds about four games, and more of its tokens are shared.
  games_per_batch: 2
  warmup_steps: 150
  epochs: 20
  sharding: fsdp
  device: cuda

evaluation:
  # The paper's 100 games a pairing. That tells apart only a gap of about 20 points.
  pairs: 50
  concurrency: 64
  offline: true
  also:
    - { candidate: kto, baseline: gpt-4o }
    - { candidate: kto, baseline: gpt-4o-mini }
