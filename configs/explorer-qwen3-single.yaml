# The control for explorer-qwen3, with 4 GPUs: trained on single episodes, and tested on several.
seed: 42

game:
  name: puzzles
  tasks: tasks/standard.yaml
  mode: single
  max_response_length: 31744

# Validation and evaluation use top_p. Rollouts never do.
sampling: { temperature: 0.6, top_p: 0.95, max_tokens: 31744, answer_format: text, timeout_s: 3600 }

serving:
  engine: vllm
  gpus: [0, 1]
  replicas: 2
  vllm_args: [--max-model-len, 32768]

grpo:
  base: Qwen/Qwen3-4B
  # Ten passes over the 2,560 instances.
  updates: 800
  tasks: 32
  group_size: 8
  concurrency: 256
  validation_tasks: 128
  loss_type: grpo
  epsilon_high: 0.28
  # Explorer trains all weights at 1e-6. vLLM takes new weights as adapters, which need a higher rate.
  lora: { rank: 32, alpha: 32 }
  learning_rate: 1.0e-5
  gpus: [2, 3]
  device: cuda

evaluation: { pairs: 768, concurrency: 256 }
