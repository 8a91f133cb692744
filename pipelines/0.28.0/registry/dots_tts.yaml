# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: dots_tts
model_arch: DotsTTSForConditionalGeneration
stages:
- stage_id: 0
  model_stage: latent_generator
  execution_type: llm_ar
  final_output: true
  final_output_type: audio
  owns_tokenizer: true
  engine_output_type: audio
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 1
default_deploy_config_name: dots_tts.yaml
