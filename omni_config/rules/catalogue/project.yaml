family: {title: Scripts and manifests, position: 35}

too-few-gpus:
  severity: error
  summary: A stage uses a GPU that the container, the job or `CUDA_VISIBLE_DEVICES` does not provide.
  details: >-
    A stage's `devices` are normally indexes into `CUDA_VISIBLE_DEVICES`. If all of them lie beyond that list, the
    engine takes them for the machine's own GPU ids instead, and may start on a GPU that you meant to hide. That case is
    a warning, except in the split layout of `omni-launch`, which refuses it.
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
    The engine follows the file, and fails when it loads the weights. The rule can compare only models that omni-config
    ships facts for, and models in local folders. It accepts another pipeline that is made for the same model.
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
    Only `vllm serve` hands a command over to vLLM-Omni, and the module `vllm.entrypoints.openai.api_server` refuses the
    flag. The flag is also lost if a comment among continued lines ends the command before it. The command is not
    checked any further.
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
  details: >-
    The shell ends a command at a comment among its continued lines. It also ends it at a line whose backslash is
    missing, or has a space after it.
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
  summary: A container's command does not suit its image's entry point.
  details: >-
    `vllm/vllm-omni` has no entry point from 0.24 on, so the command must start with the program. The entry point of
    `vllm/vllm-openai` is `vllm serve`, so there the command must start with the model. The other rules still check the
    command as you meant it.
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
    The rule stays silent if something might have added the launcher: a `RUN` or `COPY`, an earlier command, a volume
    over a folder of programs, or a changed `PATH`.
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
    The other findings are about the pinned release, and `--target` shows what an upgrade would break. If omni-config
    has no data for that release, a finding is an error only if it is an error in the known releases before and after
    it, or in all known releases.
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
    The other files are still checked. The finding is an error if you named the file on the command line, or if it is a
    Compose file that Compose itself would refuse.
  bad: |
    # pod.yaml
    spec: {containers: [{command: [vllm, serve, Qwen/Qwen-Image, --omni}]}
    $ omni-config check .
  good: |
    # pod.yaml
    spec: {containers: [{command: [vllm, serve, Qwen/Qwen-Image, --omni]}]}
    $ omni-config check .
