# The defects that 0.26.0 fixed. docs/diagnose.md describes the format.

empty-step:
  since: 0.18.0
  pipelines: [qwen3_tts]
  when: {async_chunk: false}
  symptom: one degenerate request can kill stage 1 on an assertion
  signatures: [empty-step]
  link: https://github.com/vllm-project/vllm-omni/issues/5196
  evidence: {in: worker/gpu_generation_model_runner.py, defective: if not scheduler_output.total_num_scheduled_tokens}

empty-take:
  since: 0.24.0
  pipelines: [qwen3_tts]
  when: {async_chunk: false}
  symptom: a take without audio makes a request for stage 1 that never finishes
  workaround: leave `async_chunk` on
  link: https://github.com/vllm-project/vllm-omni/issues/5471
  evidence: {in: model_executor/stage_input_processors/qwen3_tts.py, fixed: "#5471"}

min-tokens:
  since: 0.24.0
  pipelines: [qwen3_tts]
  when: {min_tokens: above 0}
  is_certain: true
  symptom: with `min_tokens`, the first request kills the talker on a device-side assert
  workaround: remove `min_tokens` from the talker's `default_sampling_params`
  signatures: [device-side-assert]
  link: https://github.com/vllm-project/vllm-omni/issues/4962
  evidence: {in: worker, fixed: sanitize_min_tokens_stop_ids}

ring-on-blackwell:
  since: 0.18.0
  classes: ["*"]
  when: {ring_degree: above 1}
  symptom: on a Blackwell GPU, ring attention crashes in a Hopper kernel; the fix needs FlashAttention 4 installed
  workaround: use `--usp` in place of `--ring`
  signatures: [hopper-kernel-elsewhere, no-kernel-for-this-gpu]
  link: https://github.com/vllm-project/vllm-omni/issues/5611
  evidence: {in: diffusion/attention/parallel/ring.py, fixed: FA4}
