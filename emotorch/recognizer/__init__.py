"""The trained model as one module: saving and migration, prediction, explanation and export."""
