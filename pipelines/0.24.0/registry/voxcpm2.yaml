# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: voxcpm2
model_arch: VoxCPM2TalkerForConditionalGeneration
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
  scheduler_cls: vllm_omni.model_executor.models.voxcpm2.scheduler.VoxCPM2OmniARAsyncScheduler
default_deploy_config_name: voxcpm2.yaml
