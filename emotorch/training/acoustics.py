"""Random rooms, microphones, lines and noises at 16 kHz. Everything here is simulated."""

import numpy as np

from emotorch.functional.framing import SAMPLE_RATE

DELAY = 128  # samples by which `equaliser` and `telephone_band` delay a sound
LONGEST_ECHO_S = 0.6

_FILTER_HZ = np.fft.rfftfreq(4 * DELAY, 1 / SAMPLE_RATE).clip(min=1)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def unit_power(x: np.ndarray) -> np.ndarray:
    return np.asarray(x / np.sqrt(np.mean(x**2) + 1e-20))


def wander(rng: np.random.Generator, size: int, rate_hz: float) -> np.ndarray:
    """(size,) straight lines between standard normal values, `rate_hz` of which fall in a second."""
    places = np.arange(size) * rate_hz / SAMPLE_RATE
    return np.asarray(np.interp(places, np.arange(int(places[-1]) + 2), rng.normal(size=int(places[-1]) + 2)))


def _ripple(rng: np.random.Generator, hz: np.ndarray, deviation_db: float) -> np.ndarray:
    """Gains that are random at each octave from 62 Hz up."""
    return np.asarray(10 ** (np.interp(np.log2(hz / 62.5), np.arange(8), rng.normal(0, deviation_db, 8)) / 20))


def _taps(gains: np.ndarray) -> np.ndarray:
    return np.asarray(np.roll(np.fft.irfft(gains), DELAY)[: 2 * DELAY + 1] * np.hanning(2 * DELAY + 1))


def equaliser(rng: np.random.Generator, deviation_db: float) -> np.ndarray:
    """Taps of a microphone's uneven response."""
    return _taps(_ripple(rng, _FILTER_HZ, deviation_db))


def telephone_band(rng: np.random.Generator) -> np.ndarray:
    """Taps of a line that passes about 300 to 3400 Hz."""
    low, high = rng.uniform(150, 380), rng.uniform(3200, 3700)
    below, above = (low / _FILTER_HZ) ** rng.integers(2, 9), (_FILTER_HZ / high) ** rng.integers(8, 50)
    return _taps(1 / (1 + below) / (1 + above))


def room(rng: np.random.Generator) -> np.ndarray:
    """An impulse response at unit energy: the direct sound, a few reflections, and a tail whose highs die first."""
    size, reverberation_s = int(LONGEST_ECHO_S * SAMPLE_RATE), rng.uniform(0.15, 0.9)
    seconds, hiss = np.arange(size) / SAMPLE_RATE, rng.normal(size=size)
    lows = np.convolve(hiss, np.ones(4) / 4, "same")
    decay = 10 ** (-3 * seconds / reverberation_s)
    tail = lows * decay + (hiss - lows) * decay ** rng.uniform(1, 2.5)
    first_echo = rng.integers(8, 200)
    tail[rng.integers(first_echo, 800, 8)] += rng.normal(0, rng.uniform(0, 10), 8)
    tail[:first_echo] = 0
    direct_db = rng.uniform(-6, 12)  # over all the echoes together
    response = tail / np.linalg.norm(tail) * 10 ** (-direct_db / 20)
    response[0] = 1
    return np.asarray(response / np.linalg.norm(response))


def coloured_noise(rng: np.random.Generator, size: int) -> np.ndarray:
    """(size,) steady noise at unit power, from white to brown."""
    hz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE).clip(min=40)
    slope = max(0.0, rng.uniform(-0.4, 1))
    gains = hz**-slope * _ripple(rng, hz, max(0.0, rng.uniform(-2, 5)))
    return unit_power(np.fft.irfft(np.fft.rfft(rng.normal(size=size)) * gains, size))


def harmonic_tone(rng: np.random.Generator, pitch_hz: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """(N,) samples at unit power with (N,) pitch. Harmonics that would alias are left out."""
    kept = amplitudes[: max(1, int(SAMPLE_RATE / 2 / pitch_hz.max()))]
    phases = np.exp(2j * np.pi * rng.random(len(kept)) * rng.integers(2))
    period = np.fft.irfft(np.append(0, kept * phases * -1j), 4096)
    turns = np.cumsum(pitch_hz) / SAMPLE_RATE % 1
    return unit_power(np.interp(turns * len(period), np.arange(len(period) + 1), np.append(period, period[0])))


def hum(rng: np.random.Generator, size: int) -> np.ndarray:
    """(size,) hum of 50 or 60 Hz mains at unit power, from a dull drone to a buzz."""
    numbers = np.arange(1, int(log_uniform(rng, 2, 60)) + 1)
    amplitudes = numbers ** -rng.uniform(0, 1.6) * 10 ** (rng.normal(0, rng.uniform(0, 8), len(numbers)) / 20)
    if rng.random() < 0.2:
        amplitudes[1::2] *= 0.03  # a clipped wave has odd harmonics alone
    rectified = rng.choice([1, 1, 1, 2])
    return harmonic_tone(rng, np.full(size, rng.choice([50, 60]) * rectified * rng.uniform(0.995, 1.005)), amplitudes)


def knock(rng: np.random.Generator) -> np.ndarray:
    """A burst of noise that dies away, at unit peak."""
    decay = log_uniform(rng, 0.002, 0.06) * SAMPLE_RATE
    burst = coloured_noise(rng, 4096) * np.exp(-np.arange(4096) / decay)
    return np.asarray(burst / np.abs(burst).max())


def clatter(rng: np.random.Generator, size: int) -> np.ndarray:
    """(size,) sounds that come and go, at unit power: knocks, over noise that swells and fades."""
    swell = np.exp(rng.uniform(0.3, 1.5) * wander(rng, size, log_uniform(rng, 0.5, 12)))
    sound = unit_power(coloured_noise(rng, size) * swell) * log_uniform(rng, 0.003, 0.3)
    for start in rng.integers(size, size=1 + int(size / SAMPLE_RATE * log_uniform(rng, 0.5, 8))):
        burst = knock(rng)[: size - start]
        sound[start : start + len(burst)] += burst * rng.uniform(0.2, 1)
    return unit_power(sound)
