# Stratified folds that share their speakers.
defaults:
  - schema_speaker_dependent
