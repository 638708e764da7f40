# Keep every column.
defaults:
  - schema_none
