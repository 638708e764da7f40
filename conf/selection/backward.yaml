# Drop the least missed group, one at a time.
defaults:
  - schema_sequential
  - _self_

direction: backward
