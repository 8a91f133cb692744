site_name: omni-config
site_description: A config compiler, linter and thin launcher for vLLM-Omni
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - mkdocs-click
  - toc: {permalink: true}
nav:
  - index.md
  - Guides:
      - guides/check-in-ci.md
      - guides/fit-a-model.md
      - guides/no-effect.md
      - guides/why-it-failed.md
      - guides/serve-and-change.md
      - guides/make-it-faster.md
      - guides/upgrade.md
      - guides/kubernetes-or-ray.md
      - guides/rehearse.md
  - The compiler:
      - check.md
      - rules.md
      - plans.md
      - precedence.md
      - fit.md
      - diagnose.md
      - diff-merge-migrate.md
      - releases.md
      - editors.md
  - The launcher:
      - launcher.md
      - supervision.md
      - warm-starts.md
      - hosts.md
      - smoke.md
      - weights.md
      - cpu.md
  - Commands and evidence:
      - commands.md
      - figures.md
      - tested.md
