# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: hunyuan_image3_ar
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
default_deploy_config_name: hunyuan_image3_ar.yaml
