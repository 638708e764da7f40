"""Says once that the work goes on by a slower path."""

import warnings

_said: set[str] = set()


class FallbackWarning(RuntimeWarning):
    """The best path is closed on this machine. The results are the same."""


def warn_of_fallback(message: str) -> None:
    if message not in _said:
        _said.add(message)
        warnings.warn(message, FallbackWarning, stacklevel=2)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
