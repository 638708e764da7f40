"""Feature selection, by sequential search and by information gain."""
