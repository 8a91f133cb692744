# Facts extracted from vLLM-Omni 0.32.0rc1 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: vibevoice
model_arch: VibeVoiceForConditionalGeneration
stages:
- stage_id: 0
  model_stage: vibevoice
  execution_type: llm_ar
  final_output: true
  final_output_type: audio
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: audio
  sampling_constraints:
    temperature: 0.0
    detokenize: false
    allowed_token_ids:
    - 151652
    - 151653
    - 151654
    - 151643
    stop_token_ids:
    - 151643
  prompt_transform_func: vllm_omni.model_executor.models.vibevoice.prompt.check_reference_prompt
default_deploy_config_name: vibevoice.yaml
