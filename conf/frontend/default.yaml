# The most accurate trackers, and levels relative to the clip.
defaults:
  - schema_default
