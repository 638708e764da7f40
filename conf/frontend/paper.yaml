# The first paper to the letter: Wiener filter, greedy pitch tracker, median of seven.
defaults:
  - schema_paper
