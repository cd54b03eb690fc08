# GRPO on Who is the Spy with 4 GPUs: one model plays all civilians, against spies behind an API.
#   DASHSCOPE_API_KEY=… makto run spy-qwen2.5-7b --max-cost 500
seed: 1

game: { name: spy }

agents:
  qwen-max:
    type: compatible
    model: qwen-max
    base_url: https://dashscope-intl.aliyuncs.com/compatible-mode/v1
    api_key_env: DASHSCOPE_API_KEY
    answer_format: tool
    temperature: 0.8
    max_tokens: 300
    # Dollars per million tokens, for --max-cost. Check them against your own bill.
    price: { input: 1.6, output: 6.4 }

sampling: { temperature: 0.8, max_tokens: 300 }

serving:
  engine: vllm
  gpus: [0, 1]
  replicas: 2
  vllm_args: [--max-model-len, 8192]

grpo:
  base: Qwen/Qwen2.5-7B-Instruct
  learners: [civilians]
  opponent: qwen-max
  updates: 100
  tasks: 32
  group_size: 6
  concurrency: 192
  lora: { rank: 32, alpha: 32 }
  learning_rate: 1.0e-5
  gpus: [2, 3]
  device: cuda

evaluation: { pairs: 400, concurrency: 192 }
