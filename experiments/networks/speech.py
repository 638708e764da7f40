"""Trains the speech detector on scenes in which voices and other sounds take turns."""

from functools import partial

import numpy as np
import torch
from scipy.ndimage import binary_closing, binary_dilation
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from emotorch import functional as F
from emotorch.data.synthetic import EMOTIONS, sentence
from emotorch.functional.framing import FRAME, HOP, SAMPLE_RATE
from emotorch.functional.speech import STRIDE, TAPS, log_odds, steps
from emotorch.training import acoustics
from emotorch.training.acoustics import log_uniform, unit_power
from experiments.networks import fitting, scenes, voices
from experiments.networks.fitting import BLOCK_S, ROW_SECONDS, Rows
from experiments.networks.scenes import Recordings, gain
from experiments.networks.voices import Sound

_CHANNELS = 48
_LONGEST_GAP = 30  # frames of silence that still belong to a phrase


def _spoken(x: np.ndarray) -> np.ndarray:
    """(N,) True on the phrases of a clean clip: what stands over its floor and is within 32 dB of its peak."""
    decibels = 10 * np.log10((np.pad(x, (0, -len(x) % HOP)).reshape(-1, HOP) ** 2).mean(1) + 1e-12)
    peak, floor = decibels.max(), np.percentile(decibels, 8)
    loud = np.pad(decibels > max(peak - 32, min(floor + 9, peak - 14)), _LONGEST_GAP)
    phrases = binary_dilation(binary_closing(loud, np.ones(_LONGEST_GAP)), iterations=2)
    return phrases[_LONGEST_GAP:].repeat(HOP)[: len(x)]


def _voice(rng: np.random.Generator, recordings: Recordings, synthetic: list[Sound]) -> np.ndarray:
    source = rng.choice(4, p=[0.27, 0.46, 0.04, 0.23])
    if source == 3:
        return unit_power(synthetic[rng.integers(len(synthetic))].samples)
    x = scenes.pick(rng, recordings[source], 1.3)
    if source < 2 and rng.random() < 0.25:  # a word or two
        start = rng.choice(np.flatnonzero(_spoken(x)))
        x = x[max(0, start - 2000) : start + int(rng.uniform(0.3, 0.8) * SAMPLE_RATE)]
        return unit_power(x * np.hanning(len(x)).clip(max=0.1))
    return voices.whispered(rng, x) if source < 2 and rng.random() < 0.1 else x


def _calls(rng: np.random.Generator, size: int) -> np.ndarray:
    """Barks, yelps and chirps: short, rough arcs of a high pitch, repeated."""
    length, pitch_hz = int(log_uniform(rng, 0.06, 0.35) * SAMPLE_RATE), log_uniform(rng, 300, 4000)
    time, calls = np.linspace(0, 1, length), []
    arc = rng.uniform(0, 1) * np.sin(np.pi * time ** rng.uniform(0.3, 1)) + rng.normal(0, 0.3) * time
    swell = np.minimum(time / rng.uniform(0.02, 0.3), (1 - time) ** rng.uniform(0.5, 3))
    for _ in range(rng.integers(1, 5)):
        rough = log_uniform(rng, 0.005, 0.1) * acoustics.wander(rng, length, 300)
        call = acoustics.harmonic_tone(rng, (pitch_hz * 2 ** (arc + rough)).clip(max=7000), rng.random(8))
        call = (call + rng.normal(size=length) * gain(rng, -30, 0)) * swell
        calls += [call, np.zeros(int(log_uniform(rng, 0.05, 0.8) * SAMPLE_RATE))]
    return scenes.filtered(np.resize(np.concatenate(calls), size), acoustics.equaliser(rng, 10))


def _motor(rng: np.random.Generator, size: int) -> np.ndarray:
    """A noisy buzz that speeds up and slows down."""
    pitch_hz = log_uniform(rng, 30, 400) * 2 ** (rng.uniform(0, 0.4) * acoustics.wander(rng, size, rng.uniform(0.3, 3)))
    buzz = acoustics.harmonic_tone(rng, pitch_hz, rng.random(200) * np.arange(1, 201) ** -rng.uniform(0, 1))
    noisy = buzz + acoustics.coloured_noise(rng, size) * gain(rng, -20, 3)
    return scenes.filtered(noisy, acoustics.equaliser(rng, 6))


def _other_sound(rng: np.random.Generator, recordings: Recordings, *, seconds: float) -> np.ndarray:
    size = int(seconds * SAMPLE_RATE)

    def tones() -> np.ndarray:
        """One or a chord, which may ring on and off."""
        chord = sum(voices.tone(rng, seconds).samples for _ in range(rng.choice([1, 1, 1, 2, 3])))
        rate = log_uniform(rng, 1, 12) * (rng.random() < 0.25)
        return chord * (np.arange(size) * rate / SAMPLE_RATE % 1 < rng.uniform(0.3, 0.8))

    def tune() -> np.ndarray:
        notes = [voices.tone(rng, log_uniform(rng, 0.08, 0.6)).samples for _ in range(6)]
        return scenes.looped(rng, np.concatenate(notes), size)

    def everyday() -> np.ndarray:
        """Now and then backwards, swelling or strongly filtered, since there are few recordings."""
        sound = scenes.looped(rng, np.trim_zeros(scenes.pick(rng, recordings.sounds, 2).round(3)), size)
        sound = sound[::-1] if rng.random() < 0.2 else sound
        if rng.random() < 0.3:
            sound = sound * np.exp(rng.uniform(0.2, 1) * acoustics.wander(rng, size, log_uniform(rng, 1, 10)))
        return scenes.filtered(sound, acoustics.equaliser(rng, rng.uniform(0, 10)))

    noises = [
        partial(make, rng, size)
        for make in (acoustics.coloured_noise, acoustics.hum, acoustics.clatter, _calls, _motor)
    ]
    makers = [everyday, tones, tune, *noises]
    return unit_power(makers[rng.choice(len(makers), p=[0.55, 0.16, 0.04, 0.03, 0.04, 0.05, 0.08, 0.05])]())


def _scene(
    rng: np.random.Generator, recordings: Recordings, synthetic: list[Sound], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """(size,) samples, and whether each is speech."""
    if rng.random() < 0.36:
        x = _other_sound(rng, recordings, seconds=size / SAMPLE_RATE)
        x = x * (np.arange(size) < rng.uniform(0.1, 3) * size) + rng.normal(size=size) * gain(rng, -120, -20)
        x = scenes.filtered(x, acoustics.room(rng), delay=0) if rng.random() < 0.2 else x
        return scenes.through_a_line(rng, x), np.zeros(size, bool)
    turns = [np.zeros((2, max(0, int(rng.uniform(-1, 0.5) * size))))]
    while sum(turn.shape[1] for turn in turns) < size:
        if rng.random() < 0.4:
            x = _other_sound(rng, recordings, seconds=log_uniform(rng, 0.08, 1.5)) * gain(rng, -35, 20)
            turn = [x, np.zeros(len(x))]
        else:
            x = _voice(rng, recordings, synthetic)
            turn = [x * gain(rng, -30 if len(turns) > 1 and rng.random() < 0.15 else -3, 0), _spoken(x)]
        turns.append(np.pad(turn, ((0, 0), (0, int(log_uniform(rng, 0.005, 1) * SAMPLE_RATE)))))
    x, spoken = np.hstack(turns)[:, :size]
    return x if rng.random() < 0.25 else scenes.damaged(rng, x, recordings, talk=spoken.mean() > 0.5), spoken > 0


def block(rng: np.random.Generator, recordings: Recordings, synthetic: list[Sound]) -> Rows:
    seconds = rng.choice(ROW_SECONDS)
    made = [_scene(rng, recordings, synthetic, seconds * SAMPLE_RATE) for _ in range(BLOCK_S // seconds)]
    spectra = F.spectrum(fitting.centred([x for x, _ in made]))
    truth = torch.from_numpy(np.stack([spoken[FRAME // 2 :: HOP][: spectra.shape[1]] for _, spoken in made]))
    # The corpora are brisk, so some scenes are slowed down by repeating frames.
    pace = rng.uniform(0.55, 1.5, (len(made), 1)).clip(max=1)
    drawn_out = np.arange(len(made))[:, None], (pace * np.arange(spectra.shape[1])).astype(int)
    spectra, truth = spectra[drawn_out], truth[drawn_out]
    return steps(spectra, F.mel_bands(spectra), torch.ones_like(truth)).half(), truth


def _loss(network: dict[str, Tensor], rows: Rows) -> Tensor:
    inputs, truth = rows
    odds = log_odds(inputs, torch.ones_like(truth, dtype=torch.bool), network.__getitem__)
    return binary_cross_entropy_with_logits(odds, truth)


def fit(blocks: list[Rows], steps: int) -> dict[str, Tensor]:
    layers = fitting.trunk_layers(blocks[0][0].shape[-1], _CHANNELS, TAPS) | {"output": (_CHANNELS, STRIDE)}
    network = fitting.first_weights(layers)
    fitting.descend(network, partial(_loss, network), blocks, steps=steps, blocks_a_step=1.5)
    return network


def train(rng: np.random.Generator, recordings: Recordings) -> dict[str, Tensor]:
    styles = rng.choice(list(voices.STYLES), 700, p=[0.3, 0.08, 0.27, 0.25, 0.1])
    synthetic = [voices.voice(rng, style) for style in styles]
    for emotion in rng.choice(list(EMOTIONS), 80):
        synthetic.append(Sound(*sentence(rng, EMOTIONS[emotion], pitch_hz=log_uniform(rng, 85, 300))))
    for _ in range(160):
        pitch_hz = np.full(int(rng.uniform(0.5, 4) * SAMPLE_RATE), log_uniform(rng, 75, 600))
        synthetic.append(Sound(voices.still_vowel(rng, pitch_hz), pitch_hz))
    return fit([block(rng, recordings, synthetic) for _ in range(1100)], steps=14_000)
