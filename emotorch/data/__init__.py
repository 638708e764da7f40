"""Files in and out: audio, manifests, corpus layouts, TextGrids, batches and tables."""
