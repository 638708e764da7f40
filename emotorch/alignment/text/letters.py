"""Alphabetic text to syllables, by its spelling alone."""

import itertools
import re
import unicodedata

from emotorch.alignment.syllables import Syllable, cut_at_nuclei

VOWELS = frozenset("aeiouyæøœıаеиоуыэюяієαεηιουω")

_SCRIPTS = ("LATIN", "CYRILLIC", "GREEK")
_CLUSTER = re.compile(r"sch|ch|ck|sh|th|ph|(.)\1?", re.IGNORECASE)
_STOPS, _LIQUIDS = frozenset("pbckgfdt"), frozenset("rl")


def _is_vowel(letters: str) -> bool:
    return letters[0] != "й" and unicodedata.normalize("NFD", letters)[0] in VOWELS


def unreadable(character: str) -> ValueError:
    name = unicodedata.name(character, "unnamed").lower()
    return ValueError(f"the text has a character that cannot be read: {character!r} (U+{ord(character):04X}, {name})")


def _word(word: str, index: int) -> list[Syllable]:
    sounds: list[str] = []
    for match in _CLUSTER.finditer(word):
        if sounds and _is_vowel(sounds[-1].lower()) and _is_vowel(match[0].lower()) and len(sounds[-1]) < 2:
            sounds[-1] += match[0]
        else:
            sounds.append(match[0])
    units = [re.sub(r"(.)\1", r"\1", sound.lower()) for sound in sounds]
    leads = [a in _STOPS and b in _LIQUIDS and a + b not in ("tl", "dl") for a, b in itertools.pairwise(units)]
    cuts = cut_at_nuclei([_is_vowel(unit) for unit in units], leads)
    return [Syllable("".join(sounds[cut]), index, word, tuple(units[cut])) for cut in cuts]


def read_letters(text: str) -> list[Syllable]:
    """One syllable for each vowel or pair of vowels. Numbers must be spelt out."""
    text = re.sub("['’]", "", text)
    for character in text:
        if character.isalnum() and not unicodedata.name(character, "").startswith(_SCRIPTS):
            raise unreadable(character)
    return [syllable for index, word in enumerate(re.findall(r"[^\W_]+", text)) for syllable in _word(word, index)]
