# Facts extracted from vLLM-Omni 0.30.0 (Apache-2.0) by `omni-config sync`. Do not edit.
entry_version: 1
model_type: breeze
model_arch: BreezeForConditionalGeneration
stages:
- stage_id: 0
  model_stage: breeze_tts_2
  execution_type: llm_ar
  owns_tokenizer: true
  engine_output_type: latent
  sampling_constraints:
    detokenize: false
    stop_token_ids:
    - 2051
    ignore_eos: true
    min_tokens: 0
  async_chunk_process_next_stage_input_func: vllm_omni.model_executor.stage_input_processors.breeze_tts_2.talker2code2wav_async_chunk
  prompt_expand_func: vllm_omni.model_executor.stage_input_processors.breeze_tts_2.expand_cfg_prompts
  scheduler_cls: vllm_omni.core.sched.omni_cfg_ar_scheduler.OmniCFGARScheduler
- stage_id: 1
  model_stage: breeze_tts_2_codec
  execution_type: llm_generation
  input_sources:
  - 0
  final_output: true
  final_output_type: audio
  engine_output_type: audio
  model_arch: BreezeCode2Wav
  retains_state_across_chunks: true
  sampling_constraints:
    detokenize: true
default_deploy_config_name: breeze_tts_2.yaml
