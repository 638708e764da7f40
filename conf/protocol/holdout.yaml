# One test set: the manifest's split column, or protocol.test=PATH.
defaults:
  - schema_holdout
