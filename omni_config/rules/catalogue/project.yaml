family: {title: Scripts and manifests, position: 35}

too-few-gpus:
  severity: error
  summary: A stage sits on a GPU that the container, the job or `CUDA_VISIBLE_DEVICES` does not give the command.
  details: >-
    Where all of a stage's ids lie beyond `CUDA_VISIBLE_DEVICES`, the engine takes them for the machine's own ids. It
    may then start on a GPU that was meant to stay hidden, so that case is a warning, except in the split layout of
    `omni-launch`, which refuses it.
  bad: |
    # serve.sh
    docker run --gpus 1 vllm/vllm-omni:v0.30.0 vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni
    $ omni-config check serve.sh
  good: |
    # serve.sh
    docker run --gpus 2 vllm/vllm-omni:v0.30.0 vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni
    $ omni-config check serve.sh

model-pipeline-mismatch:
  severity: error
  summary: The model belongs to another pipeline than the deploy file names.
  details: >-
    The engine follows the file, and fails when it loads the weights. Only well-known models and local folders are
    compared, and another layout of the same model is no mismatch.
  bad: |
    pipeline: voxcpm2
    $ omni-config check deploy.yaml --model Qwen/Qwen3-TTS-12Hz-1.7B-Base
  good: |
    pipeline: voxcpm2
    $ omni-config check deploy.yaml --model openbmb/VoxCPM2

missing-omni:
  severity: warning
  summary: "`vllm-omni serve` lacks `--omni`, and so runs plain vLLM."
  details: The command is not checked any further.
  bad: |
    # serve.sh
    vllm-omni serve Qwen/Qwen3-TTS-12Hz-1.7B-Base
    $ omni-config check serve.sh
  good: |
    # serve.sh
    vllm-omni serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni
    $ omni-config check serve.sh

omni-not-reached:
  severity: error
  in_any_release: true
  summary: "`--omni` is written, but never starts vLLM-Omni."
  details: >-
    Only `vllm serve` hands a command over to vLLM-Omni. The module `vllm.entrypoints.openai.api_server` refuses the
    flag. A comment among continued lines ends the command before it. The command is not checked any further.
  bad: |
    # serve.sh
    python -m vllm.entrypoints.openai.api_server --model Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni
    $ omni-config check serve.sh
  good: |
    # serve.sh
    vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni
    $ omni-config check serve.sh

cut-off-flags:
  severity: warning
  summary: A command ends before the flags on its following lines.
  details: A comment among continued lines does that, and so does a backslash that is missing or has a space after it.
  bad: |
    # serve.sh
    vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni \
      # --enforce-eager \
      --port 8091
    $ omni-config check serve.sh
  good: |
    # serve.sh
    vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni \
      --port 8091
    $ omni-config check serve.sh

wrong-entrypoint:
  severity: error
  in_any_release: true
  summary: A container's command does not fit its entry point.
  details: >-
    `vllm/vllm-omni` has no entry point from 0.24 on, so the command starts with the program. That of
    `vllm/vllm-openai` is `vllm serve`, so the command starts with the model. The command is still checked as it was
    meant.
  bad: |
    # serve.sh
    docker run vllm/vllm-omni:v0.30.0 --model Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni
    $ omni-config check serve.sh
  good: |
    # serve.sh
    docker run vllm/vllm-omni:v0.30.0 vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni
    $ omni-config check serve.sh

image-lacks-launcher:
  severity: error
  in_any_release: true
  summary: A container runs `omni-launch` in one of the vLLM project's images, which do not have it.
  details: >-
    Nothing is said if a `RUN`, a `COPY`, an earlier command, a volume over a folder of programs or another `PATH` may
    bring it.
  bad: |
    # serve.sh
    docker run vllm/vllm-omni:v0.30.0 omni-launch serve Qwen/Qwen3-TTS-12Hz-1.7B-Base
    $ omni-config check serve.sh
  good: |
    # serve.sh
    docker run our/omni omni-launch serve Qwen/Qwen3-TTS-12Hz-1.7B-Base
    $ omni-config check serve.sh

known-at-run-time:
  severity: note
  summary: A value or a file is known only where the deployment runs.
  details: The rules that depend on it are skipped. `omni-launch`, which has the real values, skips none.
  bad: |
    # serve.sh
    vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni --max-num-seqs "$SLOTS"
    $ omni-config check serve.sh
  good: |
    # serve.sh
    vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni --max-num-seqs "${SLOTS:-8}"
    $ omni-config check serve.sh

pinned-release:
  severity: note
  summary: The pinned release is older than the newest stable one, or there is no data for it.
  details: >-
    Findings are about the pinned release, and `--target` shows what an upgrade would break. Without data, a finding is
    an error only if it is one in the known releases on both sides, or in all of them.
  bad: |
    # serve.sh
    docker run vllm/vllm-omni:v0.18.0 vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni
    $ omni-config check serve.sh
  good: |
    # serve.sh
    docker run vllm/vllm-omni:v0.30.0 vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni
    $ omni-config check serve.sh

skipped-file:
  severity: note
  summary: A script or a manifest may hold a deployment, but cannot be read or is past a limit.
  details: >-
    The other files are still checked. If you name the file on the command line, or if it is a Compose file that
    Compose itself would refuse, the cause is an error.
  bad: |
    # pod.yaml
    spec: {containers: [{command: [vllm, serve, Qwen/Qwen-Image, --omni}]}
    $ omni-config check .
  good: |
    # pod.yaml
    spec: {containers: [{command: [vllm, serve, Qwen/Qwen-Image, --omni]}]}
    $ omni-config check .
