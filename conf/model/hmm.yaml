# A left-to-right GMM-HMM for each class, on frame15.
defaults:
  - schema_hmm
