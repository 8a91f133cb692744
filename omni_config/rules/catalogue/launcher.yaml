family: {title: The launcher, position: 37}

refused-by-launcher:
  severity: error
  in_any_release: true
  summary: "`omni-launch serve` would refuse this command on any machine."
  details: >-
    The command names no model, or one of the launcher's options has a value that it does not take, or conflicts with
    another option, with `--stage-id` or with the hosts in `--place`. The launcher applies this same rule before it
    starts, so it cannot be ignored.
  bad: |
    # serve.sh
    omni-launch serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --on-host gpu-1
    $ omni-config check serve.sh
  good: |
    # serve.sh
    omni-launch serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --place 0,1=gpu-1 --on-host gpu-1
    $ omni-config check serve.sh
