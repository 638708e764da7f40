# One-against-one kernel SVM on a clip's statistics.
defaults:
  - schema_svm
