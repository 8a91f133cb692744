# The defects that 0.20.0 fixed. docs/diagnose.md describes the format.

long-prompt:
  since: 0.18.0
  classes: [QwenImage*]
  symptom: a very long prompt runs the stage out of memory
  workaround: limit the prompts' length
  link: https://github.com/vllm-project/vllm-omni/issues/2794
  evidence: {in: diffusion/models/qwen_image, fixed: validate_prompt_sequence_lengths}
