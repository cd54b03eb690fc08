# The defaults of `makto eval --model NAME` and `makto eval AGENT --tasks FILE`. Each has an option of its own.
seed: 42

game:
  name: puzzles
  tasks: tasks/standard.yaml
  max_response_length: 16384
  trajectory_timeout: 1200

sampling: { temperature: 0.6, top_p: 0.95, max_tokens: 16384, answer_format: text, timeout_s: 1200 }

evaluation: { concurrency: 256 }
