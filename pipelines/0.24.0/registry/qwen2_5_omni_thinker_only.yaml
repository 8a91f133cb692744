# Facts extracted from vLLM-Omni 0.24.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: qwen2_5_omni_thinker_only
model_arch: Qwen2_5OmniForConditionalGeneration
stages:
- stage_id: 0
  model_stage: thinker
  execution_type: llm_ar
  final_output: true
  final_output_type: text
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: true
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.qwen2_5_omni.thinker2talker_full_payload
