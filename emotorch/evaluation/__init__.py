"""Protocols, cross-validation, comparisons and the folders that hold their results."""
