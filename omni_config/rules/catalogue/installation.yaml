family: {title: The installed engine, position: 75}

known-defect:
  severity: warning
  summary: The release has a defect that this deployment runs into.
  details: >-
    It is a note where the deployment only could run into it. The finding names the first release with the fix and the
    public report. `diagnose` gives it as an error where a log shows the defect.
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
    It is a note for any other installation, unless the package is named beside the pin. `diagnose` gives it as an error
    for whatever package, library or compiler a log misses.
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
    vLLM-Omni uses vLLM's private modules, and does not require a version of it, so the installer accepts any pair.
    `diagnose` gives it as an error where a log shows a failure that follows from it.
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
