# Facts extracted from vLLM-Omni 0.32.0rc1 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: wan2_2_eg
model_arch: WanPipeline
stages:
- stage_id: 0
  model_stage: text_encode
  execution_type: diffusion
  stage_role: encode
  engine_output_type: custom
  model_arch: WanPipeline
  stage_output_payload_keys:
  - prompt_embeds
  - negative_prompt_embeds
  - wan_image_condition
  - wan_conditioning_metadata
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  stage_role: denoise_decode
  input_sources:
  - 0
  final_output: true
  final_output_type: video
  model_arch: WanPipeline
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.diffusion_disagg.diffusion_stage_handoff
  stage_input_payload_keys:
  - prompt_embeds
  - negative_prompt_embeds
  - wan_image_condition
  - wan_conditioning_metadata
  stage_input_optional_payload_keys:
  - negative_prompt_embeds
  - wan_image_condition
  - wan_conditioning_metadata
default_deploy_config_name: wan2_2_eg.yaml
