"""Importing this registers emotorch's operators with torch, which an exported program needs before it is loaded."""

from emotorch.kernels import amdf, chain, greedy, lpc, magnitude, path, products, smo, statistics

__all__ = ["amdf", "chain", "greedy", "lpc", "magnitude", "path", "products", "smo", "statistics"]
