# GRPO on Who is the Spy with 8 GPUs: civilians and spies each have a model, and both learn from the same games.
seed: 1

game: { name: spy }

sampling: { temperature: 0.8, max_tokens: 300 }

serving:
  engine: vllm
  replicas: 2
  vllm_args: [--max-model-len, 8192]

grpo:
  base: Qwen/Qwen2.5-7B-Instruct
  learners:
    civilians: { gpus: [0, 1], serving: { gpus: [2, 3] } }
    spies: { gpus: [4, 5], serving: { gpus: [6, 7] } }
  updates: 100
  tasks: 16
  group_size: 4
  lora: { rank: 32, alpha: 32 }
  learning_rate: 1.0e-5
  device: cuda

evaluation: { pairs: 400, concurrency: 192 }
