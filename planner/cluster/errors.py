"""The one error that users see, and the spelling help that goes into it."""

from collections.abc import Collection, Iterable
from difflib import SequenceMatcher


class InputError(ValueError):
    """Input or options that cannot be used. The message says where, what and how to fix it."""


def closest(word: str, choices: Iterable[str], likeness: float = 0.6) -> str | None:
    """The choice that `word` most likely means, ignoring case, separators and swapped letters."""

    def letters(text: str) -> str:
        return text.lower().replace("_", "").replace("-", "")

    def similarity(choice: str) -> float:
        typed, meant = letters(word), letters(choice)
        ratio = SequenceMatcher(None, typed, meant).ratio()
        return max(ratio, 0.95) if sorted(typed) == sorted(meant) else ratio

    best = max(choices, key=similarity, default=None)
    return best if best is not None and similarity(best) >= likeness else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message; empty when nothing is close."""
    meant = closest(word, choices)
    return f" (did you mean {meant!r}?)" if meant else ""


def one_of(option: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} {value}: one of {', '.join(choices)}{suggest(str(value), choices)}")
