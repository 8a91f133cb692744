# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: fish_qwen3_omni
model_arch: FishSpeechSlowARForConditionalGeneration
stages:
- stage_id: 0
  model_stage: fish_speech_slow_ar
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 151645
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.fish_speech.slow_ar_to_dac_decoder_async_chunk
- stage_id: 1
  model_stage: dac_decoder
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: FishSpeechDACDecoder
  sampling_constraints:
    detokenize: true
default_deploy_config_name: fish_qwen3_omni.yaml
