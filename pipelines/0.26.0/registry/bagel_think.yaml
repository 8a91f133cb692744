# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: bagel_think
model_arch: OmniBagelForConditionalGeneration
stages:
- stage_id: 0
  model_stage: thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: text
  model_arch: OmniBagelForConditionalGeneration
  sampling_constraints:
    detokenize: true
  prompt_expand_func: vllm_omni.model_executor.stage_input_processors.bagel.expand_cfg_prompts_think
  omni_kv_config:
    need_send_cache: true
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  input_sources:
  - 0
  final_output: true
  final_output_type: image
  cfg_kv_collect_func: vllm_omni.model_executor.stage_input_processors.bagel.collect_cfg_kv_caches
  omni_kv_config:
    need_recv_cache: true
default_deploy_config_name: bagel_think.yaml
