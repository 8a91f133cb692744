family: {title: The launcher, position: 37}

refused-by-launcher:
  severity: error
  in_any_release: true
  summary: "`omni-launch serve` refuses its options, on any machine."
  details: >-
    An option has a value that it does not take, or does not go with another, with `--stage-id` or with the hosts of
    `--place`; or there is no model. The launcher asks this same rule, so it cannot be ignored.
  bad: |
    # serve.sh
    omni-launch serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --on-host gpu-1
    $ omni-config check serve.sh
  good: |
    # serve.sh
    omni-launch serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --place 0,1=gpu-1 --on-host gpu-1
    $ omni-config check serve.sh
