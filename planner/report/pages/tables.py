"""What the terminal shows, as parts of a page, so that both say the same."""

import re
from collections.abc import Iterable

from rich import table as rich_table
from rich.console import RenderableType
from rich.text import Text

from planner.report.pages.parts import Cell, Paragraph, Table, Tone

_TERMINAL_BAR = re.compile(r"[█░]+ +((\d+)%)").fullmatch
_TONES: dict[str, Tone] = {"red": "bad", "green": "good", "yellow": "warn", "dim": "muted"}


def parts_of(blocks: Iterable[RenderableType]) -> list[Table | Paragraph]:
    return [
        _table(block) if isinstance(block, rich_table.Table) else Paragraph(str(block), _tone(block))
        for block in blocks
    ]


def _table(table: rich_table.Table) -> Table:
    columns = [(_unbroken(str(column.header)), column.justify == "right") for column in table.columns]
    rows = zip(*(map(_cell, column.cells) for column in table.columns), strict=True)
    return Table(str(table.title or ""), columns, list(rows), str(table.caption or ""))


def _unbroken(title: str) -> str:
    """A page has the width that a terminal lacks."""
    return title.replace("-\n", "").replace("\n", " ")


def _cell(cell: RenderableType) -> Cell:
    if bar := _TERMINAL_BAR(str(cell)):
        return Cell(bar[1], share=int(bar[2]) / 100)
    return Cell(str(cell), _tone(cell))


def _tone(text: RenderableType) -> Tone:
    words = str(text.style).split() if isinstance(text, Text) else []
    return next((_TONES[word] for word in words if word in _TONES), "")
