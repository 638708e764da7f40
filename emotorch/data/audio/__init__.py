"""Audio files to samples, and the search for copies among them."""
