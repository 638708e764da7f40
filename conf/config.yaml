# `emotorch train --cfg` lists every setting with its default.
defaults:
  - schema_config
  - frontend: default
  - model: svm
  - selection: none
  - protocol: speaker_independent
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

hydra:
  output_subdir: null
  sweep:
    dir: ${output}
    subdir: ${hydra.job.num}
