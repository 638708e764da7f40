"""Text to syllables and words, and their times in the audio."""
