# Facts extracted from vLLM-Omni 0.32.0rc1 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: arktts
model_arch: Audio8TTSSlowARForConditionalGeneration
stages:
- stage_id: 0
  model_stage: audio8_tts_slow_ar
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 151645
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.audio8_tts.slow_ar_to_codec_decoder_async_chunk
- stage_id: 1
  model_stage: audio8_tts_codec_decoder
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: Audio8TTSCodecDecoder
  sampling_constraints:
    detokenize: true
default_deploy_config_name: audio8_tts.yaml
