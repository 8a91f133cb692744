# The engine starts with this file and does not mention any of its mistakes.
pipeline: qwen3_tts
enforce_eager: true

stages:
  - stage_id: 0
    devices: "0"
    gpu_memory_utilization: 0.7
    default_sampling_params:
      max_tokens: 2048
      detokenize: true
  - stage_id: 1
    devices: "0"
    gpu_memory_utilization: 0.5
    max_model_len: 65536
    max_num_batched_tokens: 65536
