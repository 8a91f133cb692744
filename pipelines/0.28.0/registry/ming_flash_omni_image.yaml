# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: ming_flash_omni_image
model_arch: MingFlashOmniForConditionalGeneration
stages:
- stage_id: 0
  model_stage: thinker
  execution_type: llm_ar
  owns_tokenizer: true
  requires_multimodal_data: true
  hf_config_name: thinker_config
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
  prompt_expand_func: vllm_omni.model_executor.stage_input_processors.ming_flash_omni.expand_cfg_prompts
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  input_sources:
  - 0
  final_output: true
  final_output_type: image
  hf_config_name: image_gen_config
  model_arch: MingImagePipeline
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.ming_flash_omni.thinker2imagegen
default_deploy_config_name: ming_flash_omni_image.yaml
