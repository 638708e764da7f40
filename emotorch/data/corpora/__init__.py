"""Manifests, folder layouts and TextGrids."""
