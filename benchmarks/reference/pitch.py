"""The two AMDF pitch trackers. Each returns pitch in Hz, 0 where unvoiced, and periodicity."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import next_fast_len

from benchmarks.reference.networks import pitch_odds, weights
from benchmarks.reference.signal import FRAME, RATE, frames, log

LOW_RATE, BLOCK = 8000, 40


def viterbi(cost: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The cheapest states under (T, K) costs and (T - 1, to, from) steps."""
    total, offers = cost[0], np.empty_like(steps)
    for t in range(1, len(cost)):
        total = np.add(steps[t - 1], total, out=offers[t - 1]).min(1) + cost[t]
    path = [total.argmin()]
    for origins in offers.argmin(2)[::-1]:
        path.append(origins[path[-1]])
    return np.array(path[::-1])


def parabola(left: np.ndarray, centre: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bend = np.maximum(left - 2 * centre + right, 1e-6)
    offset = np.clip((left - right) / (2 * bend), -1, 1)
    return offset, centre + offset * (right - left) / 2 + bend * offset**2 / 2


def _refine(amdf: np.ndarray, lag: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    three = np.take_along_axis(amdf, lag[:, None] + [-1, 0, 1], 1) / np.maximum(scale, 1e-15)[:, None]
    offset, lowest = parabola(*(three**2).T)
    return np.maximum(lag + offset, 1), np.clip(1 - lowest / 2, 0, 1)


def _low_band(x: np.ndarray) -> np.ndarray:
    size = 2 * next_fast_len(len(x) // 2 + 400, real=True)
    hz = np.arange(size // 4 + 1) * RATE / size
    gain = (1 - np.exp(-0.7 * (hz / 50) ** 2)) / np.sqrt(1 + (hz / 300) ** 2) / (1 + (hz / 1400) ** 8)
    return np.fft.irfft(np.fft.rfft(x, size)[: len(hz)] * gain / 2, size // 2)[: (len(x) + 1) // 2]


def _amdf(band: np.ndarray, count: int, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """(T, lags) AMDF under Hann windows that are constant over 5 ms blocks, and the (T,) mean magnitude."""
    lag, size = np.arange(lags), (2 * count + 13) * BLOCK
    phase = ((np.arange(15)[:, None] - 5.5) * BLOCK + lag / 2 - FRAME / 4) / np.clip(3 * lag, 240, 480)
    windows = np.where(np.abs(phase) < 0.5, np.cos(np.pi * phase) ** 2, 0)
    windows /= BLOCK * windows.sum(0)
    x, ones, work = np.pad(band, (6 * BLOCK, 15 * BLOCK + lags)), np.ones(BLOCK), np.empty(size)
    sums = np.stack(
        [np.abs(np.subtract(x[:size], x[k : k + size], out=work), out=work).reshape(-1, BLOCK) @ ones for k in lag], 1
    )
    magnitude = frames(np.abs(x[:size]).reshape(-1, BLOCK) @ ones, 15, 2) @ windows[:, 0]
    return np.einsum("tlw,wl->tl", sliding_window_view(sums, 15, axis=0)[::2], windows), magnitude


def _candidates(amdf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lag = np.arange(amdf.shape[1])
    squares = (amdf * lag / (amdf.cumsum(1) + 1e-30)) ** 2
    left, centre, right, lag = squares[:, :-2], squares[:, 1:-1], squares[:, 2:], lag[1:-1]
    t, k = np.nonzero((centre < left) & (centre <= right) & (lag >= 3))
    offset, lowest = parabola(left[t, k], centre[t, k], right[t, k])
    depth = np.sqrt(np.maximum(lowest, 0.125**2))
    order = np.lexsort((depth + 0.06 * np.log2(lag[k]), t))
    place = np.arange(len(t)) - np.searchsorted(t, t)
    order, place = order[place < 5], place[place < 5]
    lags, depths = np.ones((len(amdf), 5)), np.full((len(amdf), 5), 9.0)
    lags[t[order], place], depths[t[order], place] = (lag[k] + offset)[order], depth[order]
    return lags, depths


def path_pitch(x: np.ndarray, bands: np.ndarray, floor: float, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
    count, lags, band = len(bands), int(np.ceil(LOW_RATE / min(floor, 50))) + 2, _low_band(x)
    amdf, magnitude = _amdf(band, count, lags)
    lag, depth = _candidates(amdf)
    level = log(frames(np.abs(band), FRAME // 2, 80)[:count] @ np.hanning(FRAME // 2))
    usable = (level > level.max() - 9)[:, None] & (depth < 9)
    octaves, inside = np.log2(LOW_RATE / lag), (LOW_RATE / lag > floor / 1.02) & (LOW_RATE / lag < ceiling * 1.02)

    trust, jump = weights("pitch")["path"]
    odds = np.where(usable, pitch_odds(octaves, depth, level, bands) - 0.5 * ~inside, -1e6)
    clear = (level > level.max() - 1) & (depth[:, 0] < 0.35)
    voiced = -trust * (odds + ((2 - odds.max(1)).clip(0) * clear)[:, None])
    voiced[0] += 1
    voiced[-1] += 1
    steps = np.ones((count - 1, 6, 6))
    steps[:, 0, 0], steps[:, 1:, 1:] = 0, jump * np.abs(octaves[1:, :, None] - octaves[:-1, None])
    state = viterbi(np.column_stack([np.zeros(count), voiced]), steps)

    dip = np.arange(count), np.where(state > 0, state - 1, inside.argmax(1))
    period, periodicity = _refine(amdf, lag[dip].round().astype(int).clip(max=lags - 2), magnitude)
    return np.clip(LOW_RATE / period, floor, ceiling) * (state > 0) * inside[dip], periodicity * usable[:, 0]


def _search_near(values: np.ndarray, last: int, change: float, shortest: int) -> int:
    """The minimum within the plausible range, which doubles while the minimum is on its edge."""
    for doubling in range(5):
        reach = int(last * change * 2**doubling + 1e-3)
        low = max(shortest, last - reach)
        if reach and abs((best := low + values[low : last + reach + 1].argmin()) - last) < reach:
            return best
    return shortest + values[shortest:].argmin()


def greedy_pitch(x: np.ndarray, voiced: np.ndarray, floor: float, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
    lags, indices = int(np.ceil(RATE / floor)) + 2, np.flatnonzero(voiced)
    tapered = frames(np.pad(x, 280), 960)[voiced] * np.hanning(960)
    padded = np.pad(tapered, ((0, 0), (lags, lags)))
    amdf = np.stack([np.abs(padded[:, :-lags] - padded[:, lag : lag - lags]).sum(1) for lag in range(lags)], 1)
    chosen = [0]
    for t, values in zip(indices, amdf[:, :-1], strict=True):
        chosen.append(_search_near(values, chosen[-1], 0.1 if t and voiced[t - 1] else 0.2, int(RATE / ceiling)))
    hz, periodicity = np.zeros((2, len(voiced)))
    period, periodicity[voiced] = _refine(amdf, np.array(chosen[1:], int), np.abs(tapered).sum(1))
    hz[voiced] = np.clip(RATE / period, floor, ceiling)
    return hz, periodicity
