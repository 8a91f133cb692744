# Facts extracted from vLLM-Omni 0.26.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: qwen3_omni_moe_thinker_only
model_arch: Qwen3OmniMoeForConditionalGeneration
stages:
- stage_id: 0
  model_stage: thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  hf_config_name: thinker_config
  engine_output_type: text
  sampling_constraints:
    detokenize: true
