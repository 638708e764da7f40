"""CPU kernels. Their inner loops are written so that LLVM turns them into vector instructions."""
