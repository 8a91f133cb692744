# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: minimax_h3_disaggregated
model_arch: MiniMaxH3TextEncoder
stages:
- stage_id: 0
  model_stage: text_encoder
  execution_type: llm_ar
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  model_arch: MiniMaxH3TextEncoder
  sampling_constraints:
    max_tokens: 1
    temperature: 0.0
    detokenize: false
  prompt_transform_func: vllm_omni.model_executor.stage_input_processors.minimax_h3.prepare_text_encoder_prompt
  model_path_resolver: vllm_omni.model_executor.models.minimax_h3.checkpoint.resolve_minimax_h3_model_root
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  input_sources:
  - 0
  final_output: true
  final_output_type: video
  requires_multimodal_data: true
  model_arch: MiniMaxH3Pipeline
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.minimax_h3.text_encoder2diffusion
  omni_kv_config:
    need_recv_cache: false
  model_path_resolver: vllm_omni.diffusion.models.minimax_h3.pipeline_minimax_h3.resolve_minimax_h3_diffusion_model_path
  inline_diffusion: true
default_deploy_config_name: minimax_h3_disaggregated.yaml
stage_cli_aliases:
  text_encoder_tp_size:
  - 0
  - tensor_parallel_size
