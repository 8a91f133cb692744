# Facts extracted from vLLM-Omni 0.28.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: minimax_music3
model_arch: MiniMaxMusic3TalkerForConditionalGeneration
stages:
- stage_id: 0
  model_stage: minimax_music3_ar
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 151670
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.minimax_music3.ar2acoustic_async_chunk
  prompt_expand_func: vllm_omni.model_executor.stage_input_processors.minimax_music3.expand_cfg_prompts
  model_subdir: language_model
  tokenizer_subdir: tokenizer
  extras:
    tts_args:
      max_instructions_length: 20000
- stage_id: 1
  model_stage: minimax_music3_acoustic
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: MiniMaxMusic3AcousticForConditionalGeneration
  retains_state_across_chunks: true
  sampling_constraints:
    detokenize: true
  sync_process_input_func: vllm_omni.model_executor.stage_input_processors.minimax_music3.ar2acoustic
  tokenizer_subdir: tokenizer
hf_architectures:
- MiniMaxMusic3ForConditionalGeneration
default_deploy_config_name: minimax_music3.yaml
