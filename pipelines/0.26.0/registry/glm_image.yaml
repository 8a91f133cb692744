# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: glm_image
model_arch: GlmImageForConditionalGeneration
stages:
- stage_id: 0
  model_stage: ar
  execution_type: llm_ar
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: token_ids
  model_arch: GlmImageForConditionalGeneration
  model_subdir: vision_language_encoder
  tokenizer_subdir: processor
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  input_sources:
  - 0
  final_output: true
  final_output_type: image
  requires_multimodal_data: true
  model_arch: GlmImagePipeline
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.glm_image.ar2diffusion
  omni_kv_config:
    need_recv_cache: false
hf_architectures:
- GlmImageForConditionalGeneration
diffusers_class_name: GlmImagePipeline
default_deploy_config_name: glm_image.yaml
