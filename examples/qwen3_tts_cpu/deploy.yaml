# Qwen3-TTS sized for a rehearsal on CPU: see docs/cpu.md.
pipeline: qwen3_tts
model_runner: v2
async_chunk: true
dtype: bfloat16
trust_remote_code: false
enable_prefix_caching: false

connectors:
  codes:
    name: SharedMemoryConnector
    extra:
      # A frame is 80 ms of audio. Small chunks let a short utterance cross the connector several times.
      initial_codec_chunk_frames: 1
      codec_chunk_frames: 4
      codec_left_context_frames: 72

stages:
  - stage_id: 0 # talker: text to codes
    devices: "0"
    gpu_memory_utilization: 0.3
    max_num_seqs: 2
    max_model_len: 4096
    max_num_batched_tokens: 512
    async_scheduling: true
    output_connectors:
      to_stage_1: codes
    default_sampling_params:
      temperature: 0.9
      top_k: 50
      repetition_penalty: 1.05
      # Random weights end an utterance at a random point; these keep it between about 1 and 2 seconds.
      min_tokens: 12
      max_tokens: 24
    subtalker_sampling_params: {do_sample: true, temperature: 0.9, top_k: 50, top_p: 1.0}

  - stage_id: 1 # code2wav: codes to samples
    devices: "1" # stages on different devices start at the same time
    gpu_memory_utilization: 0.3
    max_num_seqs: 2
    max_model_len: 65536
    max_num_batched_tokens: 65536
    async_scheduling: true
    input_connectors:
      from_stage_0: codes
    default_sampling_params:
      temperature: 0.0
      top_p: 1.0
      top_k: -1
      repetition_penalty: 1.0
      max_tokens: 65536
