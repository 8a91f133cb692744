# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: mimo_audio
model_arch: MiMoAudioModel
stages:
- stage_id: 0
  model_stage: fused_thinker_talker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
    stop_token_ids:
    - 151671
    - 151645
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.mimo_audio.llm2code2wav_full_payload
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.mimo_audio.llm2code2wav_async_chunk
- stage_id: 1
  model_stage: code2wav
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  sampling_constraints:
    detokenize: false
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.mimo_audio.llm2code2wav_token_only
hf_architectures:
- MiMoAudioModel
- MiMoV2ASRForCausalLM
default_deploy_config_name: mimo_audio.yaml
