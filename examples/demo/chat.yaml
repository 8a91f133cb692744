# A small chat model on the CPU platform.
pipeline: causal_lm

stages:
  - stage_id: 0
    max_model_len: 1024
    max_num_seqs: 4
    default_sampling_params:
      temperature: 0.0
      max_tokens: 48
