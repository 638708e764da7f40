"""Chinese characters and numbered pinyin to syllables.

Tones are the dictionary's: no sandhi is applied, so 一 is yi1, 不 is bu4, and a third tone before another stays 3.
"""

import functools
import re
import unicodedata
from collections.abc import Callable

from emotorch.alignment.syllables import Syllable
from emotorch.alignment.text.letters import unreadable

try:
    import cn2an
    import opencc
    import pypinyin
    import rjieba
    from pypinyin.contrib import tone_convert
    from pypinyin.pinyin_dict import pinyin_dict
except ImportError as error:
    raise ImportError("Mandarin text needs the extra: pip install 'emotorch[mandarin]'") from error

_CITATION = {"一": "yi1", "不": "bu4"}
_ALONE = {"地": "de5", "得": "de5", "长": "chang2", "为": "wei4", "教": "jiao1", "谁": "shei2"}  # as words of their own
_PRONOUNS = ("我", "你", "您", "他", "她", "们", "还", "就", "也", "都")  # after which 得 means "must"
_SYLLABLE = re.compile(r"([a-zü:]+)([0-5]?)")


@functools.cache
def _simplify() -> Callable[[str], str]:
    return opencc.OpenCC("t2s").convert


@functools.cache
def _inventory() -> frozenset[str]:
    readings = {reading for entry in pinyin_dict.values() for reading in entry.split(",")}
    return frozenset(tone_convert.to_normal(reading) for reading in readings)


@functools.cache
def _units(sound: str) -> tuple[str, ...]:
    """The initial and the final. The i of zi and of zhi are other vowels than that of ji."""
    initial, final = tone_convert.to_initials(sound), tone_convert.to_finals(sound)
    if final == "i":
        final = "ii" if initial in ("z", "c", "s") else "iii" if initial in ("zh", "ch", "sh", "r") else "i"
    return (initial, f"-{final}") if initial and final else (f"-{final or sound}",)


def _syllable(label: str, index: int, word: str, pinyin: str) -> Syllable:
    return Syllable(label, index, word, _units(pinyin[:-1]), pinyin, int(pinyin[-1]))


def _readings(word: str, previous: str) -> list[str]:
    if word == "得" and previous.endswith(_PRONOUNS):
        return ["dei3"]
    if word in _ALONE:
        return [_ALONE[word]]
    readings = pypinyin.lazy_pinyin(word, pypinyin.Style.TONE3, neutral_tone_with_five=True)
    return [r if r.endswith("5") else _CITATION.get(character, r) for character, r in zip(word, readings, strict=True)]


def _spell_numbers(text: str) -> str:
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text, flags=re.ASCII)
    # A long run, or one that starts with 0, is a code or a telephone number: it is read digit by digit.
    text = re.sub(r"(?<![\d.])(0\d+|\d{9,})", lambda match: cn2an.an2cn(f"1{match[0]}", "direct")[1:], text)
    return str(cn2an.transform(text, "an2cn")) if re.search(r"\d", text) else text


def read_characters(text: str) -> list[Syllable]:
    """One syllable a character, simplified or traditional. Spaces and punctuation end words."""
    text = _spell_numbers(text)
    for character in text:
        if ord(character) not in pinyin_dict and unicodedata.category(character)[0] in "LN":
            raise unreadable(character)
    syllables: list[Syllable] = []
    for phrase in "".join(character if ord(character) in pinyin_dict else " " for character in text).split():
        simple, at, previous = _simplify()(phrase), 0, ""
        for word in rjieba.cut(simple if len(simple) == len(phrase) else phrase):
            written, index = phrase[at : at + len(word)], syllables[-1].word + 1 if syllables else 0
            syllables += [
                _syllable(c, index, written, r) for c, r in zip(written, _readings(word, previous), strict=True)
            ]
            at, previous = at + len(word), word
    return syllables


def read_pinyin(text: str) -> list[Syllable]:
    """Numbered pinyin, such as "ni3hao3 ma5". Syllables written together are one word; no number is tone 5."""
    syllables = []
    for index, word in enumerate(re.findall(r"(?:[^\W_]|(?<=u):)+", text.lower().replace("'", ""))):
        if rest := _SYLLABLE.sub("", word):
            raise unreadable(rest[0])
        for letters, tone in _SYLLABLE.findall(word):
            if (sound := letters.replace("ü", "v").replace("u:", "v")) not in _inventory():
                raise ValueError(f"the text has {letters + tone!r}, which is no pinyin syllable")
            syllables.append(_syllable(letters + tone, index, word, sound + (tone.strip("0") or "5")))
    return syllables
