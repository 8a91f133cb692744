# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: hunyuan_image_3_moe
model_arch: HunyuanImage3ForCausalMM
stages:
- stage_id: 0
  model_stage: AR
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  requires_multimodal_data: true
  engine_output_type: latent
  model_arch: HunyuanImage3ForCausalMM
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  input_sources:
  - 0
  final_output: true
  final_output_type: image
  requires_multimodal_data: true
  model_arch: HunyuanImage3ForCausalMM
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.hunyuan_image3.ar2diffusion
hf_architectures:
- HunyuanImage3ForConditionalGeneration
- HunyuanImage3ForCausalMM
default_deploy_config_name: hunyuan_image_3_moe.yaml
