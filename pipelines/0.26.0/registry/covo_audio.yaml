# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: covo_audio
model_arch: CovoAudioForConditionalGeneration
stages:
- stage_id: 0
  model_stage: fused_thinker_talker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
    stop_token_ids:
    - 151645
    ignore_eos: true
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.covo_audio.llm2code2wav_full_payload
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
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.covo_audio.llm2code2wav_token_only
default_deploy_config_name: covo_audio.yaml
