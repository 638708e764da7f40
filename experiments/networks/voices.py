"""Synthetic voices and tones whose pitch is known exactly."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import distance_transform_cdt, uniform_filter1d

from emotorch.data import synthetic
from emotorch.functional.framing import HOP, SAMPLE_RATE
from emotorch.training.acoustics import harmonic_tone, log_uniform, unit_power, wander

STYLES = {"speech": 0.66, "whisper": 0.06, "held": 0.09, "song": 0.12, "cry": 0.07}

_OFF = -70.0  # dB
_FAINTEST_CONTACT = 10 ** (-27 / 20)
_HZ = fft.rfftfreq(4 * HOP, 1 / SAMPLE_RATE).astype(np.float32)


class Sound(NamedTuple):
    """(N,) samples, and their (N,) pitch in Hz, which is 0 where there is none."""

    samples: np.ndarray
    pitch_hz: np.ndarray


class Phone(NamedTuple):
    """Levels are in dB of a loud vowel. The voice falls off steeply above `muffle_hz`."""

    seconds: float
    voice_db: float = _OFF
    breath_db: float = _OFF
    hiss_db: float = _OFF
    muffle_hz: float = 8000.0


def _consonant(rng: np.random.Generator) -> list[Phone]:
    u = rng.uniform
    tail = Phone(u(0.005, 0.04), voice_db=u(-28, -14), muffle_hz=u(150, 400))  # the folds go on into a closure
    burst = Phone(u(0.008, 0.025), hiss_db=u(-25, -8), breath_db=u(-35, -12))
    kinds = [
        [tail, Phone(u(0.03, 0.09)), burst, Phone(u(0.005, 0.07), breath_db=u(-30, -12), hiss_db=u(-40, -20))],
        [Phone(u(0.04, 0.09), voice_db=u(-26, -12), muffle_hz=u(120, 300)), burst._replace(voice_db=u(-24, -12))],
        [tail._replace(hiss_db=u(-35, -15)), Phone(u(0.05, 0.15), hiss_db=u(-32, -6), breath_db=u(-55, -30))],
        [Phone(u(0.04, 0.1), voice_db=u(-22, -8), hiss_db=u(-32, -14), muffle_hz=u(200, 600))],
        [Phone(u(0.04, 0.12), voice_db=u(-14, -2), muffle_hz=u(250, 900))],
        [tail, Phone(u(0.03, 0.09), breath_db=u(-30, -12))],
    ]
    return kinds[rng.choice(len(kinds), p=[0.24, 0.12, 0.22, 0.1, 0.27, 0.05])]


def _phones(rng: np.random.Generator, style: str) -> list[Phone]:
    u, phones = rng.uniform, []
    spoken = style in ("speech", "whisper")
    syllables = {"held": 1, "song": rng.integers(2, 6), "cry": rng.integers(1, 4)}.get(style, rng.integers(1, 12))
    for n in range(syllables):
        if spoken or (style == "song" and rng.random() < 0.5):
            phones += _consonant(rng) + (_consonant(rng) if rng.random() < 0.2 else [])
        elif style == "cry" and n:
            phones.append(Phone(u(0.1, 0.4), breath_db=u(-50, -20)))
        seconds = log_uniform(rng, 0.04, 0.25) if spoken else u(1, 6) if style == "held" else u(0.25, 1.2)
        phones.append(Phone(seconds, voice_db=u(-10, 0) - u(0, 8) * n / syllables))
    fading = Phone(u(0.01, 0.08), voice_db=u(-30, -14), breath_db=u(-50, -25), muffle_hz=u(200, 1500))
    return [Phone(0.03), *phones, fading, Phone(u(0.03, 0.15), breath_db=u(-70, -30))]


def _melody(rng: np.random.Generator, style: str, phone: np.ndarray) -> np.ndarray:
    """(N,) pitch in Hz, given the number of the phone at each sample."""
    size, seconds = len(phone), np.arange(len(phone)) / SAMPLE_RATE
    if style in ("speech", "whisper"):
        base = log_uniform(rng, 65, 280) if rng.random() < 0.85 else log_uniform(rng, 250, 550)
        semitones = rng.uniform(0.7, 4) * wander(rng, size, rng.uniform(2, 7)) + 0.3 * wander(rng, size, 25)
        semitones -= rng.uniform(-1, 5) * (seconds / seconds[-1] - 0.5)
    elif style == "cry":
        base, semitones = rng.uniform(330, 750), rng.uniform(0.5, 3) * wander(rng, size, rng.uniform(2, 6))
    else:
        base = log_uniform(rng, 60, 500) if rng.random() < 0.65 else log_uniform(rng, 400, 1500)
        notes = rng.integers(-5, 6, phone.max() + 1)[phone] * float(style == "song")
        vibrato = max(0, rng.uniform(-1, 1.2)) * np.sin(2 * np.pi * rng.uniform(4.5, 7) * seconds)
        drift = max(0, rng.uniform(-0.1, 0.25)) * wander(rng, size, 4)
        semitones = uniform_filter1d(notes, rng.integers(200, 1500)) + vibrato + drift
    return (base * 2 ** (semitones / 12)).clip(52, 1900)


def _filtered(x: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """(N,) through a filter that has a row of complex gains for each 10 ms, each scaled to keep the power."""
    blocks = np.lib.stride_tricks.sliding_window_view(np.pad(x, HOP).astype(np.float32), 2 * HOP)[::HOP]
    spectra = fft.rfft(blocks[: len(responses)] * np.hanning(2 * HOP + 1)[:-1].astype(np.float32), 4 * HOP)
    responses = responses / np.sqrt((np.abs(responses) ** 2).mean(1, keepdims=True))
    pieces = fft.irfft(spectra * responses).reshape(len(responses), 4, HOP)
    joined = sum(np.pad(pieces[:, n], ((n, 3 - n), (0, 0))) for n in range(4))
    return joined.ravel()[HOP : HOP + len(x)]


def _resonance(hz: np.ndarray, width_hz: np.ndarray) -> np.ndarray:
    hz, width_hz = (np.reshape(x, (-1, 1)).astype(np.float32) for x in (hz, width_hz))
    return hz**2 / (hz**2 - _HZ**2 + 1j * _HZ * width_hz)


def _tract(rng: np.random.Generator, phone: np.ndarray, pitch_hz: float, damping: float) -> np.ndarray:
    """(frames, bins) gains of formants that glide from phone to phone. Higher voices have shorter tracts."""
    scale = (min(pitch_hz, 500) / 120) ** 0.25 * rng.uniform(0.9, 1.12)
    targets = rng.uniform([260, 850, 2300, 3300, 4200], [800, 2200, 2900, 3800, 4800], (phone.max() + 1, 5))
    formants = uniform_filter1d(scale * targets[phone], 5, axis=0)
    widths = np.array([70, 100, 140, 220, 300]) * damping * rng.uniform(0.7, 1.5, 5)
    higher_poles = 1 + (_HZ / (scale * rng.uniform(2500, 4500))) ** 4
    return higher_poles * np.prod([_resonance(hz, width) for hz, width in zip(formants.T, widths, strict=True)], 0)


def _pulses(rng: np.random.Generator, pitch_hz: np.ndarray, roughness: np.ndarray) -> np.ndarray:
    """(N,) band-limited pulses at unit power, whose periods and heights vary by about the share `roughness`."""
    size, rate = len(pitch_hz), float(np.median(pitch_hz))
    phase = 2 * np.pi * np.cumsum(pitch_hz * (1 + roughness * wander(rng, size, rate))) / SAMPLE_RATE + 1e-3
    harmonics = np.floor(0.48 * SAMPLE_RATE / pitch_hz)
    pulses = (np.sin((harmonics + 0.5) * phase) / np.sin(phase / 2) - 1) / np.sqrt(2 * harmonics)
    return pulses * np.exp(roughness * (4 * wander(rng, size, rate) + rng.uniform(0, 4) * np.cos(phase / 2)))


def voice(rng: np.random.Generator, style: str) -> Sound:
    """A phrase in one of the `STYLES`, at unit power. Some end in creak below the lowest pitch, which is unvoiced."""
    phones = np.array(_phones(rng, style))
    phone = np.repeat(np.arange(len(phones)), (phones[:, 0] * SAMPLE_RATE).astype(int))
    size, (_, voice_db, breath_db, hiss_db, muffle_hz) = len(phone), phones[phone].T
    pitch_hz, on = _melody(rng, style, phone), voice_db > _OFF
    typical_hz = float(np.median(pitch_hz))
    if style != "whisper" and typical_hz < 220 and rng.random() < 0.12:
        creak = phone >= rng.integers(len(phones) - 2)
        pitch_hz = np.where(creak, rng.uniform(18, 44), pitch_hz)

    # The folds start and stop unsteadily.
    near_edge = np.exp(-distance_transform_cdt(on) / (0.02 * SAMPLE_RATE))
    pitch_hz = pitch_hz * np.exp(near_edge * rng.normal(0.02, 0.06, len(phones))[phone])
    steadiness = log_uniform(rng, 0.003, 0.045) if style == "speech" else log_uniform(rng, 0.0002, 0.015)
    pulses = _pulses(rng, pitch_hz, steadiness + near_edge * rng.uniform(0, 0.05))

    def envelope(decibels: np.ndarray, seconds: float) -> np.ndarray:
        return uniform_filter1d(10 ** (decibels / 40), int(seconds * SAMPLE_RATE)) ** 2

    swell = np.exp(min(0.2, 20 * steadiness) * wander(rng, size, 14))
    loudness = envelope(voice_db, rng.uniform(0.012, 0.045)) * swell * uniform_filter1d(on.astype(float), 48)
    breath = envelope(breath_db, 0.012) + loudness * (1 if style == "whisper" else log_uniform(rng, 0.005, 0.2))
    tract = _tract(rng, phone[::HOP], typical_hz, rng.uniform(1, 3) if style == "whisper" else log_uniform(rng, 0.7, 2))
    glottis = _resonance(typical_hz * log_uniform(rng, 0.8, 4), typical_hz * rng.uniform(1.5, 5)) * (1j * _HZ)
    glottis = glottis / (1 + 1j * _HZ / log_uniform(rng, 400, 12000))
    muffle_hz = np.exp(uniform_filter1d(np.log(muffle_hz[::HOP]), 3))
    hiss_hz = rng.uniform(1500, 7000, len(phones))[phone[::HOP]]

    samples = _filtered(rng.normal(size=size) * breath, tract * _HZ / (_HZ + log_uniform(rng, 100, 2000)))
    samples += _filtered(
        rng.normal(size=size) * envelope(hiss_db, 0.01), _resonance(hiss_hz, hiss_hz / 2) * (_HZ + 300)
    )
    if style == "whisper":
        return Sound(unit_power(samples), np.zeros(size))
    voiced = _filtered(pulses, tract * glottis * _resonance(muffle_hz, 1.4 * muffle_hz))
    power = uniform_filter1d(voiced**2, max(480, int(3 * SAMPLE_RATE / pitch_hz.min())))
    samples += voiced * loudness / np.sqrt(power.clip(1e-12))
    # As in a laryngograph's trace, voicing runs from the first full cycle to the last in which the folds touch.
    touching = on & (loudness > _FAINTEST_CONTACT)
    within = distance_transform_cdt(touching) > SAMPLE_RATE / pitch_hz / 2
    return Sound(unit_power(samples), pitch_hz * within * (pitch_hz > 50))


def still_vowel(rng: np.random.Generator, pitch_hz: np.ndarray) -> np.ndarray:
    """(N,) samples at unit power, as plain as a textbook's source and filter make them."""
    formants_hz = rng.uniform([270, 850, 2250, 3200, 4200], [850, 2250, 3100, 3900, 4900])[: rng.integers(3, 6)]
    return synthetic.voice(pitch_hz, formants_hz, softness=rng.uniform(0.8, 0.98))


def tone(rng: np.random.Generator, seconds: float) -> Sound:
    """A beep, buzz, sweep, siren or struck note at unit power."""
    size = int(seconds * SAMPLE_RATE)
    time = np.arange(size) / SAMPLE_RATE
    shapes = [0 * time, time / seconds * rng.uniform(-2, 2), rng.uniform(0, 0.4) * np.sin(time * rng.uniform(2, 40))]
    pitch_hz = (log_uniform(rng, 52, 3500) * 2 ** shapes[rng.choice(3, p=[0.65, 0.2, 0.15])]).clip(52, 7000)
    numbers = np.arange(1, rng.choice([1, 1, 2, 3, 5, 10, 20, 150]) + 1)
    amplitudes = numbers ** -rng.choice([0, 0.5, 1, 1, 1, 2.0])
    if rng.random() < 0.2:
        amplitudes[1::2] = 0
    elif rng.random() < 0.15 and len(numbers) > 4 and pitch_hz.max() < 350:
        amplitudes[0] = 0  # a missing fundamental
    decay = np.exp(-time / seconds * rng.uniform(0, 3)) if rng.random() < 0.25 else 1
    return Sound(unit_power(harmonic_tone(rng, pitch_hz, amplitudes) * decay), pitch_hz * (pitch_hz < 2000))


def whispered(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """Real speech with noise in place of its source: only its levels and its spectral envelope remain."""
    blocks = np.lib.stride_tricks.sliding_window_view(np.pad(x, HOP), 2 * HOP)[::HOP][: -(-len(x) // HOP)]
    magnitudes = np.abs(fft.rfft(blocks * np.hanning(2 * HOP), 4 * HOP)) * _HZ / (_HZ + rng.uniform(200, 2000))
    envelopes = np.sqrt(uniform_filter1d(magnitudes**2, 13, axis=1).clip(1e-20))
    levels = np.sqrt((envelopes**2).mean(1)) ** rng.uniform(0.6, 1)
    noise = rng.normal(size=len(x)) * np.interp(np.arange(len(x)) / HOP, np.arange(len(levels)), levels)
    return unit_power(_filtered(noise, envelopes))
