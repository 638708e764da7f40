# Keep the features of the highest information gain.
defaults:
  - schema_info_gain
