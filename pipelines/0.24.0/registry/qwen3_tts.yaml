# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: qwen3_tts
model_arch: Qwen3TTSTalkerForConditionalGeneration
stages:
- stage_id: 0
  model_stage: qwen3_tts
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 2150
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_tts.talker2code2wav_full_payload
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_tts.talker2code2wav_async_chunk
- stage_id: 1
  model_stage: code2wav
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: Qwen3TTSCode2Wav
  sampling_constraints:
    detokenize: true
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.qwen3_tts.talker2code2wav_token_only
  extras:
    tts_args:
      max_instructions_length: 500
default_deploy_config_name: qwen3_tts.yaml
