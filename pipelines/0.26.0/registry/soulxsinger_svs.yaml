# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: soulxsinger_svs
model_arch: SoulXSingerPipeline
stages:
- stage_id: 0
  model_stage: dit
  execution_type: diffusion
  final_output: true
  final_output_type: audio
  model_arch: SoulXSingerPipeline
hf_architectures:
- SoulXSingerPipeline
default_deploy_config_name: soulxsinger_svs.yaml
