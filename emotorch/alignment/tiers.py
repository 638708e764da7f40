"""A user's TextGrid to syllables: from a syllable tier, or from phones cut at their vowel nuclei."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from emotorch.alignment.syllables import Syllable, cut_at_nuclei, words_of
from emotorch.alignment.text.letters import VOWELS
from emotorch.alignment.text.transcripts import HAN, read_transcript
from emotorch.data.corpora.textgrids import Interval

_PAUSE = re.compile(r"sil|sp|spn|pau|silence|#|_+|\.|\(|[\[<{].*[\]>}]", re.IGNORECASE)
_IPA_VOWELS = VOWELS | frozenset("vɑɐɒəɚɛɜɝɘɞɨɪɔɵʉʊʌʏɤɯɶ@")
_TONE_LETTERS = {"˥˥": 1, "˥": 1, "˧˥": 2, "˨˩˦": 3, "˨˩": 3, "˥˩": 4}
_TONED = re.compile(r"[a-zü:]+([1-5])")
_ALWAYS_CODAS, _CODAS_OR_INITIALS = ("ng", "ŋ"), ("n", "r", "ɻ")
_STRESS_MARKS, _SYLLABIC, _NOT_SYLLABIC = "ˈˌ'", "\u0329", "\u032f"
_LEAST_TONED_SHARE = 0.25  # of the phones, for a grid to be Mandarin
_SHORTEST_PAUSE_S = 0.001
_STOPS, _LIQUIDS = frozenset("pbkgɡfdt"), frozenset("rlɹʁw")


class _Found(NamedTuple):
    """A syllable's interval, and its tone or 0."""

    interval: Interval
    tone: int


def _tier(tiers: Mapping[str, list[Interval]], *names: str) -> list[Interval]:
    """The speech of the tier whose name holds one of `names`, as in "words" or "anna - words"."""
    fitting = [title for title, tier in tiers.items() if tier and any(name in title.casefold() for name in names)]
    exact = [title for title in fitting if title.casefold().strip().removesuffix("s") in names]
    if not fitting:
        return []
    if len(fitting) > 1 and not exact:
        raise ValueError(f"the TextGrid has several tiers that could be meant: {', '.join(sorted(fitting))}")
    return [interval for interval in tiers[(exact or fitting)[0]] if not _PAUSE.fullmatch(interval.label)]


def _tone(label: str) -> int:
    """Of a Mandarin phone or syllable. English stress marks stand on capitals, as in AH1, and are not tones."""
    if match := _TONED.fullmatch(label):
        return int(match[1])
    letters = "".join(re.findall("[˥-˩]", label))
    return _TONE_LETTERS.get(letters, 5) if letters else 0


def _is_nucleus(phone: str) -> bool:
    """Whether an ARPAbet, IPA or pinyin phone is the core of a syllable."""
    base = unicodedata.normalize("NFD", phone.lower().lstrip(_STRESS_MARKS))
    if _tone(phone) or _SYLLABIC in base:
        return True
    is_consonant = base in ("v", "vʲ") or phone == "Y"  # in pinyin v is ü, and in IPA y is a vowel
    return base[:1] in _IPA_VOWELS and not is_consonant and _NOT_SYLLABIC not in base[:2]


def _mandarin_cuts(labels: Sequence[str]) -> list[slice]:
    """A syllable ends with its nucleus, or with the coda after that."""
    # In pinyin only the nucleus has a tone. In IPA a neutral one has none.
    nucleus = [bool(_tone(label)) or (not label.isascii() and _is_nucleus(label)) for label in labels]

    def is_coda(place: int) -> bool:
        before_a_nucleus = place + 1 < len(labels) and nucleus[place + 1]
        return labels[place] in _ALWAYS_CODAS or (labels[place] in _CODAS_OR_INITIALS and not before_a_nucleus)

    nuclei = [place for place, is_nucleus in enumerate(nucleus) if is_nucleus]
    ends = [place + 2 if is_coda(place + 1) else place + 1 for place in nuclei[:-1]]
    return [slice(*pair) for pair in itertools.pairwise([0, *ends, len(labels)])]


def _other_cuts(labels: Sequence[str]) -> list[slice]:
    leads = [a.lower() in _STOPS and b.lower() in _LIQUIDS for a, b in itertools.pairwise(labels)]
    return cut_at_nuclei([_is_nucleus(label) for label in labels], leads)


def _owners(intervals: Sequence[Interval], words: Sequence[Interval]) -> list[int]:
    """For each interval, the word that it lies in or follows; without words, its stretch between pauses."""
    if not words:
        follows_a_pause = (b.start > a.end + _SHORTEST_PAUSE_S for a, b in itertools.pairwise(intervals))
        return list(itertools.accumulate(follows_a_pause, initial=0))
    starts = [word.start for word in words]
    return [max(0, bisect.bisect(starts, (interval.start + interval.end) / 2) - 1) for interval in intervals]


def _from_phones(phones: Sequence[Interval], words: Sequence[Interval]) -> Iterator[_Found]:
    """Cuts the phones of each word, or of each stretch between pauses."""
    is_mandarin = sum(bool(_tone(phone.label)) for phone in phones) > _LEAST_TONED_SHARE * len(phones)
    for _, group in itertools.groupby(zip(_owners(phones, words), phones, strict=True), lambda pair: pair[0]):
        own = [phone for _, phone in group]
        labels = [phone.label for phone in own]
        for cut in _mandarin_cuts(labels) if is_mandarin else _other_cuts(labels):
            start, end = own[cut][0].start, own[cut][-1].end
            if is_mandarin:
                yield _Found(Interval(start, end, "".join(labels[cut])), max(map(_tone, labels[cut])))
            else:
                yield _Found(Interval(start, end, " ".join(labels[cut])), 0)


def _finest(tiers: Mapping[str, list[Interval]], words: Sequence[Interval], words_suffice: bool) -> list[_Found]:
    """The syllables of the first tier that can give them."""
    if syllables := _tier(tiers, "syll", "syllable"):
        return [_Found(interval, _tone(interval.label)) for interval in syllables]
    if phones := _tier(tiers, "phon", "phone"):
        return list(_from_phones(phones, words))
    if words and (words_suffice or all(HAN.fullmatch(word.label) for word in words)):
        return [_Found(word, 0) for word in words]
    titles = ", ".join(tiers) or "none"
    raise ValueError(f"the TextGrid has no tier of syllables or phones; its interval tiers are: {titles}")


def _pinyin(label: str, tone: int) -> str:
    return re.sub(r"\d", "", label) + str(tone) if tone and label.isascii() else ""


def _with_characters(syllables: Sequence[Syllable]) -> list[Syllable] | None:
    """The syllables with their characters and pinyin; None unless their words have one character for each."""
    words = [word.label for word in words_of(syllables)]
    characters = "".join(words).replace(" ", "")
    if not len(syllables) == len(HAN.findall(characters)) == len(characters):
        return None
    grid_tells_words = len(" ".join(words).split()) < len(syllables)  # if not, the segmenter finds them
    readings = read_transcript(" ".join(words) if grid_tells_words else characters)
    result = []
    for own, reading in zip(syllables, readings, strict=True):
        tone, base = own.tone or reading.tone, own if grid_tells_words else reading
        pinyin = f"{reading.pinyin[:-1]}{tone}"
        result.append(base._replace(label=reading.label, start=own.start, end=own.end, tone=tone, pinyin=pinyin))
    return result


def read_syllables(tiers: Mapping[str, list[Interval]], *, words_suffice: bool = False) -> list[Syllable]:
    """All the syllables of a TextGrid. Without a word tier, each syllable is a word.

    Args:
        words_suffice: take each word as one syllable where the grid has nothing finer.
    """
    words = _tier(tiers, "word")
    found = _finest(tiers, words, words_suffice)
    owners = _owners([interval for interval, _ in found], words) if words else range(len(found))
    syllables = []
    for ((start, end, label), tone), owner in zip(found, owners, strict=True):
        word_label = words[owner].label if words else label
        syllables.append(
            Syllable(label, owner, word_label, pinyin=_pinyin(label, tone), tone=tone, start=start, end=end)
        )
    if whole := _with_characters(syllables):
        return whole
    # Some word's characters do not match its syllables. The other words still get theirs.
    by_word = ((owner, list(own)) for owner, own in itertools.groupby(syllables, lambda syllable: syllable.word))
    return [syllable._replace(word=owner) for owner, own in by_word for syllable in _with_characters(own) or own]
