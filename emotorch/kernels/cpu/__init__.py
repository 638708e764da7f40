"""CPU kernels. Their inner loops are written so that LLVM turns them into vector instructions.

numba's cache freezes the constants that they import: after changing one, delete `__pycache__`.
"""
