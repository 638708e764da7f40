"""Brings the description of a model that an earlier version saved up to today's."""

from collections.abc import Callable
from typing import Any

from emotorch import __version__
from emotorch.features import settings

FORMAT = 1

Description = dict[str, Any]
Step = Callable[[Description], Description]

# Each step leads from its version to the next. A front-end version needs one even if it changes nothing in the
# description: it is the statement that older models were tested on the new values, and keep their accuracy.
FORMAT_STEPS: dict[int, Step] = {}
FRONT_END_STEPS: dict[int, Step] = {}


class UnreadableVersionError(Exception):
    """Its message follows the words "the model in ..."."""


def _stepped(description: Description, key: str, steps: dict[int, Step], current: int) -> Description:
    if type(saved := description[key]) is not int:
        raise ValueError(f"{key} must be a whole number")
    if saved > current:
        raise UnreadableVersionError(f"was saved in a newer format than emotorch {__version__} reads: upgrade emotorch")
    for version in range(saved, current):
        if version not in steps:
            raise UnreadableVersionError(
                f"has {key} {saved}, from which emotorch {__version__} cannot go on: train it again"
            )
        description = steps[version](description) | {key: version + 1}
    return description


def migrate(description: Description) -> Description:
    """Raises UnreadableVersionError for a model that is too new, or that no steps lead on from."""
    description = _stepped(description, "format", FORMAT_STEPS, FORMAT)
    return _stepped(description, "front_end_version", FRONT_END_STEPS, settings.VERSION)
