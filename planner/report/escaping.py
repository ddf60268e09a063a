"""Text from users' files stays text, in a terminal and in a spreadsheet."""

import re
from typing import Any

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]").match


def printable(text: str) -> str:
    """With the control characters spelt out that could steer a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def inert(cell: Any) -> Any:
    """With a leading apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA(cell) else cell
