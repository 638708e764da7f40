"""A user's TextGrid to syllables: from a syllable tier, or from phones cut at their vowel nuclei."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence

from emotorch.alignment.letters import VOWELS
from emotorch.alignment.syllables import Syllable, cut_at_nuclei, words_of
from emotorch.alignment.text import HAN, read_transcript
from emotorch.data.textgrids import Interval

_PAUSE = re.compile(r"sil|sp|spn|pau|silence|#|_+|\.|\(|[\[<{].*[\]>}]", re.IGNORECASE)
_IPA_VOWELS = VOWELS | frozenset("vɑɐɒəɚɛɜɝɘɞɨɪɔɵʉʊʌʏɤɯɶ@")
_TONE_LETTERS = {"˥˥": 1, "˥": 1, "˧˥": 2, "˨˩˦": 3, "˨˩": 3, "˥˩": 4}
_TONED = re.compile(r"[a-zü:]+([1-5])")
_CODAS = ("n", "ng", "ŋ", "r", "ɻ")
_STOPS, _LIQUIDS = frozenset("pbkgɡfdt"), frozenset("rlɹʁw")


def _tier(tiers: Mapping[str, list[Interval]], *names: str) -> list[Interval]:
    """The speech of the tier whose name holds one of `names`, as in "words" or "anna - words"."""
    found = {name: tier for name, tier in tiers.items() if any(part in name.casefold() for part in names) and tier}
    plain = [name for name in found if name.casefold().strip().removesuffix("s") in names]
    if len(found) > 1 and not plain:
        raise ValueError(f"the TextGrid has several tiers that could be meant: {', '.join(sorted(found))}")
    return [interval for interval in found.get((plain or [*found, ""])[0], []) if not _PAUSE.fullmatch(interval.label)]


def _tone(label: str) -> int:
    """Of a Mandarin phone or syllable. English stress marks stand on capitals, as in AH1, and are not tones."""
    if match := _TONED.fullmatch(label):
        return int(match[1])
    letters = "".join(re.findall("[˥-˩]", label))
    return _TONE_LETTERS.get(letters, 5) if letters else 0


def _is_nucleus(phone: str) -> bool:
    base = unicodedata.normalize("NFD", phone.lower().lstrip("ˈˌ'"))
    return (
        bool(_tone(phone))
        or "\u0329" in base
        or (base[:1] in _IPA_VOWELS and base not in ("v", "vʲ") and phone != "Y" and "\u032f" not in base[:2])
    )


def _from_phones(phones: Sequence[Interval], mandarin: bool) -> list[tuple[Interval, int]]:
    """The syllables, with their tones, of the phones of one word or one stretch between pauses."""
    labels = [phone.label for phone in phones]
    nucleus = [
        bool(_tone(label)) or (_is_nucleus(label) and not label.isascii()) if mandarin else _is_nucleus(label)
        for label in labels
    ]
    if mandarin:  # a syllable starts with everything after the last one's coda, which an initial n or r is not
        coda = [
            n and nucleus[n - 1] and label in _CODAS and (label in ("ng", "ŋ") or not any(nucleus[n + 1 : n + 2]))
            for n, label in enumerate(labels)
        ]
        edges = [n + 1 + any(coda[n + 1 : n + 2]) for n in range(len(labels)) if nucleus[n]][:-1]
        cuts = [slice(*pair) for pair in itertools.pairwise([0, *edges, len(labels)])]
    else:
        leads = [a.lower() in _STOPS and b.lower() in _LIQUIDS for a, b in itertools.pairwise(labels)]
        cuts = cut_at_nuclei(nucleus, leads)
    joint = "" if mandarin else " "
    return [
        (
            Interval(phones[cut][0].start, phones[cut][-1].end, joint.join(labels[cut])),
            max(map(_tone, labels[cut])) * mandarin,
        )
        for cut in cuts
    ]


def _owners(intervals: Sequence[Interval], words: Sequence[Interval]) -> list[int]:
    """For each interval, the word that it lies in or follows; without words, its stretch between pauses."""
    if not words:
        return [0, *itertools.accumulate(int(b.start > a.end + 1e-3) for a, b in itertools.pairwise(intervals))]
    starts = [word.start for word in words]
    return [max(0, bisect.bisect(starts, (interval.start + interval.end) / 2) - 1) for interval in intervals]


def _pinyin(label: str, tone: int) -> str:
    return re.sub(r"\d", "", label) + str(tone) if tone and label.isascii() else ""


def _with_characters(syllables: list[Syllable]) -> list[Syllable]:
    """Gives syllables their characters and pinyin, if their words have one character for each."""
    text = " ".join(word.label for word in words_of(syllables))
    if not len(syllables) == len(HAN.findall(text)) == len(text.replace(" ", "")):
        return syllables
    one_by_one = len(text.split()) == len(syllables)  # then the grid does not tell the words: the segmenter does
    return [
        (read if one_by_one else own)._replace(
            label=read.label,
            start=own.start,
            end=own.end,
            tone=own.tone or read.tone,
            pinyin=f"{read.pinyin[:-1]}{own.tone or read.tone}",
        )
        for own, read in zip(syllables, read_transcript(text.replace(" ", "") if one_by_one else text), strict=True)
    ]


def read_syllables(tiers: Mapping[str, list[Interval]], *, words_suffice: bool = False) -> list[Syllable]:
    """All the syllables of a TextGrid. Without a word tier, each syllable is a word.

    Args:
        words_suffice: take each word as one syllable where the grid has nothing finer.
    """
    words, found = (
        _tier(tiers, "word"),
        [(interval, _tone(interval.label)) for interval in _tier(tiers, "syll", "syllable")],
    )
    if not found and (phones := _tier(tiers, "phon", "phone")):
        mandarin = 4 * sum(bool(_tone(phone.label)) for phone in phones) > len(phones)
        for _, group in itertools.groupby(zip(_owners(phones, words), phones, strict=True), lambda pair: pair[0]):
            found += _from_phones([phone for _, phone in group], mandarin)
    if not found and (words_suffice or all(HAN.fullmatch(word.label) for word in words)):
        found = [(word, 0) for word in words]
    if not found:
        raise ValueError(
            f"the TextGrid has no tier of syllables or phones; its interval tiers are: {', '.join(tiers) or 'none'}"
        )
    owners = _owners([interval for interval, _ in found], words) if words else range(len(found))
    syllables = [
        Syllable(label, owner, words[owner].label if words else label, (), _pinyin(label, tone), tone, start, end)
        for ((start, end, label), tone), owner in zip(found, owners, strict=True)
    ]
    whole = _with_characters(syllables)
    by_word = itertools.groupby(syllables, lambda syllable: syllable.word)
    return (
        whole
        if whole is not syllables
        else [s._replace(word=n) for n, word in by_word for s in _with_characters(list(word))]
    )
