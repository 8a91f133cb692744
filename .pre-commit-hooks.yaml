- id: omni-config
  name: omni-config check
  description: Find mistakes in vLLM-Omni deploy files.
  entry: omni-config check --from-hook
  language: python
  types: [yaml]
  # One run, so that a base is reported once and no two processes fix the same file.
  require_serial: true
