family: {title: Other commands than check, position: 90}

invalid-plan:
  severity: error
  summary: A file that was given as a plan is not one, or has a later `plan_version` than this omni-config reads.
  details: A plan is what `omni-config render` writes with `--format json` or `--format yaml`. A deploy file is not one.
  bad: |
    pipeline: voxcpm2
    $ omni-launch serve openbmb/VoxCPM2 --plan deploy.yaml --dry-run
  good: |
    pipeline: voxcpm2
    $ omni-launch serve openbmb/VoxCPM2 --deploy-config deploy.yaml --dry-run

missing-credential:
  severity: error
  summary: A credential was left out of a stored plan, and has not been supplied again.
  details: >-
    A plan never holds a key or a token, and lists those that it lacks under `withheld`. If the credential was a flag,
    pass that flag again. Otherwise export it in the environment variable of the same name.
  bad: |
    # plan.yaml
    {plan_version: 1, target: 0.30.0, pipeline: voxcpm2, platform: cuda, model: openbmb/VoxCPM2, connectors: {},
     edges: [], stages: [], deploy: {pipeline: voxcpm2}, serve_args: [], withheld: [--api-key]}
    $ omni-launch serve --plan plan.yaml --dry-run
  good: |
    # plan.yaml
    {plan_version: 1, target: 0.30.0, pipeline: voxcpm2, platform: cuda, model: openbmb/VoxCPM2, connectors: {},
     edges: [], stages: [], deploy: {pipeline: voxcpm2}, serve_args: [], withheld: [--api-key]}
    $ omni-launch serve --plan plan.yaml --dry-run --api-key example

cannot-migrate:
  severity: error
  summary: "`migrate` cannot turn this legacy file into a deploy file."
  details: Its stages match none of the release's pipelines, or match several, or it is not a `stage_args` file at all.
  bad: |
    stage_args: [{stage_id: 0, engine_args: {model_stage: reader, model_arch: UnheardOf}}]
    $ omni-config migrate deploy.yaml
  good: |
    stage_args: [{stage_id: 0, engine_args: {model_stage: latent_generator, max_num_seqs: 8}}]
    $ omni-config migrate deploy.yaml --pipeline voxcpm2

unwritable-file:
  severity: error
  summary: A command cannot write its output file.
  details: Nothing is changed, not even in part.
  bad: |
    stage_args: [{stage_id: 0, engine_args: {model_stage: latent_generator, max_num_seqs: 8}}]
    $ omni-config migrate deploy.yaml --pipeline voxcpm2 -o deploy.yaml/new.yaml
  good: |
    stage_args: [{stage_id: 0, engine_args: {model_stage: latent_generator, max_num_seqs: 8}}]
    $ omni-config migrate deploy.yaml --pipeline voxcpm2 -o new.yaml
