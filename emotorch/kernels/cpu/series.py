"""Elementary functions in float32 by series, within 4e-6: numba cannot vectorise calls to exp and log."""

import numpy as np

from emotorch.kernels.chain import LEAST_EXPONENT
from emotorch.kernels.cpu.launch import compiled

_F = np.float32


@compiled
def decay(gap: np.float32) -> np.float32:
    """exp(-gap) for gap >= 0. It is never subnormal, which would slow the products that follow."""
    x = min(gap, _F(-LEAST_EXPONENT)) * _F(-1 / 32)
    u = _F(1) + x * (_F(1) + x * (_F(1 / 2) + x * (_F(1 / 6) + x * (_F(1 / 24) + x * (_F(1 / 120) + x * _F(1 / 720))))))
    for _ in range(5):
        u = u * u
    return _F(u)


@compiled
def log_one_plus(u: np.float32) -> np.float32:
    """log(1 + u) for u from 0 to 1."""
    z = u / (u + _F(2))
    w = z * z
    return _F(z * (_F(2) + w * (_F(2 / 3) + w * (_F(2 / 5) + w * (_F(2 / 7) + w * (_F(2 / 9) + w * _F(2 / 10)))))))
