"""What pages are made of. templates/parts.html has a macro for each part, under the name of its class."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Tone = Literal["", "good", "bad", "warn", "muted"]


class Tile(NamedTuple):
    label: str
    value: str
    detail: str = ""
    tone: Tone = ""


class Cell(NamedTuple):
    text: str
    tone: Tone = ""
    share: float | None = None  # drawn as a bar before the text


class Table(NamedTuple):
    title: str
    columns: Sequence[tuple[str, bool]]  # name, and whether it is aligned right
    rows: Sequence[Sequence[Cell]]
    caption: str = ""


class Paragraph(NamedTuple):
    text: str
    tone: Tone = ""


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    tone: Tone = ""
    detail: str = ""
    warning: str = ""


class Bars(NamedTuple):
    bars: Sequence[Bar]
    bound: Bar | None = None  # drawn as a line across them

    def width(self, bar: Bar) -> float:
        return round(100 * bar.value / (max(each.value for each in (*self.bars, self.bound or bar)) or 1), 2)


class Section(NamedTuple):
    title: str
    parts: Sequence[object]  # without any, the section is left out
    intro: str = ""
    detail: bool = False  # folded in a notebook


class Page(NamedTuple):
    topic: str
    answer: Sequence[str]  # the first sentence is the heading
    tiles: Sequence[Tile]
    sections: Sequence[Section]
