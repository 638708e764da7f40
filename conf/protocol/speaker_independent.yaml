# Test on speakers that the model has not heard.
defaults:
  - schema_speaker_independent
