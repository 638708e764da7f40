"""What a model is fitted on, and how: corpora, tasks, recipes and augmentation."""
