"""Trains the two small networks that the front end ships."""
