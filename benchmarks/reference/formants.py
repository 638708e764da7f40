"""Formants from the roots of a linear predictor."""

import itertools

import numpy as np

from benchmarks.reference.pitch import viterbi

TRIPLES = np.array(list(itertools.combinations(range(5), 3)))
SKIPPED = np.array([[k < triple[2] and k not in triple for triple in TRIPLES] for k in range(5)])


def poles(power: np.ndarray, ceiling: float, order: int) -> np.ndarray:
    """(T, order) poles of the band below the ceiling, by the normal equations and a companion matrix."""
    hz, lag = np.arange(257)[:, None] * 31.25, np.arange(order + 1)
    share = np.clip((ceiling - hz) / 31.25 + 0.5, 0, 1) - 0.5 * (hz == 0)
    r = power @ (share * np.cos(np.pi * hz / ceiling * lag))
    r[:, 0] = r[:, 0] * (1 + 1e-5) + 1e-15
    companion = np.tile(np.eye(order, k=-1), (len(r), 1, 1))
    companion[:, 0] = np.linalg.solve(r[:, np.abs(lag[:-1, None] - lag[:-1])], r[:, 1:, None])[..., 0]
    return np.linalg.eigvals(companion)


def formants(
    spectra: np.ndarray, pitch: np.ndarray, speech: np.ndarray, ceiling: float | None, order: int, paper: bool
) -> np.ndarray:
    """(T, 6) F1 to F3 and their bandwidths; 0 where unvoiced."""
    result, voiced = np.zeros((len(pitch), 6)), np.flatnonzero(pitch)
    if not len(voiced):
        return result
    voice = np.exp(0.2 * np.average(np.log(pitch[voiced].clip(60, 400) / 120), weights=speech[voiced] + 1e-9))
    ceiling = 50 * round((ceiling or 5300 * voice) / 50)

    def in_hz(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.angle(z) * ceiling / np.pi, np.maximum(-np.log(np.abs(z) ** 2 + 1e-6) * ceiling / np.pi, 1)

    power = np.pad(spectra**2 * (pitch > 0)[:, None], ((1, 1), (0, 0)))
    z = poles(power[voiced + 1] if paper else power[voiced] + power[voiced + 1] + power[voiced + 2], ceiling, order)
    hz = np.where(in_hz(z)[0] > 100, in_hz(z)[0], ceiling).clip(max=ceiling - 50)
    z, hz = np.take_along_axis(z, hz.argsort(1)[:, :5], 1), np.sort(hz, 1)[:, :5]
    resonant = hz < ceiling - 50
    broadness, logs = np.where(resonant, np.log(in_hz(z)[1] / 1000).clip(-1.5, 3), 3), np.log(hz)[:, TRIPLES]
    cost = (logs - np.log(voice * np.array([500, 1500, 2300]))) ** 2 @ [0.35, 0.7, 1.1]
    cost += 0.1 * broadness[:, TRIPLES].sum(2) + np.maximum(-broadness, 0) @ SKIPPED
    if not paper:
        cost += 16 * (logs[..., 0] - np.log(900 * voice)).clip(0)
    steps = (
        (10 if paper else 6)
        * np.abs(logs[1:, :, None] - logs[:-1, None]).sum(3)
        * (np.diff(voiced) == 1)[:, None, None]
    )
    chosen = np.take_along_axis(np.where(resonant, z, -0.5 + 0.01j), TRIPLES[viterbi(cost, steps)], 1)
    result[voiced] = np.hstack(in_hz(chosen))
    return result
