"""Classifiers, and what is needed to tune them: folds, scores and feature selection."""
