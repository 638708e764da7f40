"""Transcripts to syllables."""
