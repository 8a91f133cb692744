# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: personaplex
model_arch: PersonaPlexTalkerForConditionalGeneration
stages:
- stage_id: 0
  model_stage: personaplex
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.personaplex.talker2code2wav_full_payload
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.personaplex.talker2code2wav_async_chunk
- stage_id: 1
  model_stage: code2wav
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: PersonaPlexCode2Wav
  sampling_constraints:
    detokenize: true
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.personaplex.talker2code2wav_token_only
duplex_runtime_extension: vllm_omni.experimental.fullduplex.personaplex.runtime_extension.PersonaPlexDuplexRuntimeExtension
duplex_serving_adapter: vllm_omni.experimental.fullduplex.personaplex.serving_adapter.PersonaPlexServingRuntimeAdapter
duplex_control_enabled: true
default_deploy_config_name: personaplex.yaml
