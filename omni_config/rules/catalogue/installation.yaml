family: {title: The installed engine, position: 75}

known-defect:
  severity: warning
  summary: The release has a defect that this deployment runs into.
  details: >-
    The finding names the first release that has the fix, and the public report. It is only a note if the deployment
    might run into the defect but need not. `diagnose` reports it as an error if a log shows the defect.
  bad: |
    pipeline: qwen3_tts
    stages:
      - {stage_id: 0, default_sampling_params: {min_tokens: 2}}
      - {stage_id: 1}
    $ omni-config check deploy.yaml --target 0.24.0
  good: |
    pipeline: qwen3_tts
    stages:
      - {stage_id: 0, default_sampling_params: {min_tokens: 2}}
      - {stage_id: 1}
    $ omni-config check deploy.yaml --target 0.26.0

missing-package:
  severity: warning
  summary: The model needs a package that the release's official image lacks.
  details: >-
    If you install the engine in another way, the finding is only a note, and there is none if you list the package
    beside the `vllm-omni` requirement. `diagnose` uses this rule, as an error, for any package, library or compiler
    that a log shows to be missing.
  bad: |
    # compose.yaml
    services:
      speech:
        image: vllm/vllm-omni:v0.28.0
        command: vllm serve FunAudioLLM/Fun-CosyVoice3-0.5B-2512 --omni
    $ omni-config check compose.yaml
  good: |
    # compose.yaml
    services:
      speech:
        image: vllm/vllm-omni:v0.30.0
        command: vllm serve FunAudioLLM/Fun-CosyVoice3-0.5B-2512 --omni
    $ omni-config check compose.yaml

mismatched-vllm:
  severity: warning
  summary: "`vllm` is pinned to another minor version than `vllm-omni`."
  details: >-
    vLLM-Omni uses vLLM's private modules, so it works only with the vLLM of its own minor version. It does not declare
    that, so pip installs any pair. `diagnose` reports this as an error if a log shows a failure that follows from it.
  bad: |
    # serve.sh
    pip install vllm==0.28.0 vllm-omni==0.30.0
    vllm serve openbmb/VoxCPM2 --omni
    $ omni-config check serve.sh
  good: |
    # serve.sh
    pip install vllm==0.30.0 vllm-omni==0.30.0
    vllm serve openbmb/VoxCPM2 --omni
    $ omni-config check serve.sh
