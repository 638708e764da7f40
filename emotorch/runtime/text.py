"""Users' text, made safe to show."""

import re

# Control characters, marks that reorder a line, and what is not valid in UTF-8 or in XML.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: object) -> str:
    """With every character that would act, and not show, written as its escape."""
    return _UNSHOWABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))
