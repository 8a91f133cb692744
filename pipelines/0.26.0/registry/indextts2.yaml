# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: indextts2
model_arch: IndexTTS2TalkerForConditionalGeneration
stages:
- stage_id: 0
  model_stage: indextts2_talker
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 8193
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.indextts2.talker2s2mel_full_payload
  extras:
    skip_tokenizer_init: true
    tokenizer: gpt2
- stage_id: 1
  model_stage: indextts2_s2mel_decoder
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: IndexTTS2S2MelDecoder
  sampling_constraints:
    detokenize: true
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.indextts2.talker2s2mel_token_only
  extras:
    skip_tokenizer_init: true
    tokenizer: gpt2
default_deploy_config_name: indextts2.yaml
