# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: voxtral_tts
model_arch: VoxtralTTSForConditionalGeneration
stages:
- stage_id: 0
  model_stage: audio_generation
  execution_type: llm_ar
  final_output_type: text
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.voxtral_tts.generator2tokenizer_async_chunk
- stage_id: 1
  model_stage: audio_tokenizer
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  sampling_constraints:
    detokenize: true
  extras:
    tts_args:
      max_instructions_length: 500
default_deploy_config_name: voxtral_tts.yaml
