"""Files in and out: audio, corpora and tables."""
