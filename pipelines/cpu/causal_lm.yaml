# An ordinary chat model as a pipeline of one stage. The checkpoint's own architecture picks the model class.
entry_version: 1
model_type: causal_lm
hf_architectures: [LlamaForCausalLM, MistralForCausalLM, Qwen2ForCausalLM, Qwen3ForCausalLM]
stages:
  - stage_id: 0
    model_stage: llm
    execution_type: llm_ar
    final_output: true
    final_output_type: text
    owns_tokenizer: true
    engine_output_type: text
    sampling_constraints:
      detokenize: true
