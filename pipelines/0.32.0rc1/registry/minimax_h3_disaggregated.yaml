# Facts extracted from vLLM-Omni 0.32.0rc1 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: minimax_h3_disaggregated
model_arch: MiniMaxH3Encoder
stages:
- stage_id: 0
  model_stage: encoder
  execution_type: llm_ar
  owns_tokenizer: true
  requires_multimodal_data: true
  engine_output_type: latent
  model_arch: MiniMaxH3Encoder
  sampling_constraints:
    max_tokens: 1
    temperature: 0.0
    detokenize: false
  custom_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.minimax_h3.encoder2diffusion_full_payload
  prompt_transform_func: vllm_omni.model_executor.stage_input_processors.minimax_h3.prepare_encoder_prompt
  model_path_resolver: vllm_omni.model_executor.models.minimax_h3.checkpoint.resolve_minimax_h3_model_root
- stage_id: 1
  model_stage: dit
  execution_type: diffusion
  input_sources:
  - 0
  final_output: true
  final_output_type: video
  model_arch: MiniMaxH3Pipeline
  custom_process_input_func: vllm_omni.model_executor.stage_input_processors.minimax_h3.encoder2diffusion
  stage_input_payload_keys:
  - encoder_output
  omni_kv_config:
    need_recv_cache: false
  model_path_resolver: vllm_omni.diffusion.models.minimax_h3.pipeline_minimax_h3.resolve_minimax_h3_diffusion_model_path
  inline_diffusion: true
default_deploy_config_name: minimax_h3_disaggregated.yaml
stage_cli_aliases:
  text_encoder_tp_size:
  - 0
  - tensor_parallel_size
