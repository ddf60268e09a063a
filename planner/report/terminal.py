"""Building blocks of terminal output."""

from collections.abc import Iterable, Sequence
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from planner.report.escaping import printable
from planner.report.formats import view_of
from planner.results.base import Result

MOST_ROWS = 40
_PIPE_WIDTH = 200

Cell = str | Text


def console(file: IO[str]) -> Console:
    """Names from users' files are never markup, and a pipe gets lines that are not squeezed."""
    width = None if file.isatty() else _PIPE_WIDTH
    return Console(file=file, width=width, markup=False, emoji=False, highlight=False, force_jupyter=False)


def line(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def table(
    title: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    most: int | None = MOST_ROWS,
    lists: str = "-o csv or -o json",
) -> Table:
    """A column whose name starts with `>` is aligned right. Rows past `most` are counted, not shown."""
    listed = list(rows)
    shown = listed if most is None or len(listed) <= most + 1 else listed[:most]
    hidden = len(listed) - len(shown)
    grid = Table(
        title=line(title, "bold") if title else None,
        title_justify="left",
        caption=f"and {hidden:,} more; {lists} lists all" if hidden else None,
        caption_justify="left",
        min_width=min(max(len(title), 45 if hidden else 0), 78) or None,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for name in columns:
        right = name.startswith(">")
        grid.add_column(line(name.removeprefix(">")), justify="right" if right else "left", overflow="fold")
    for row in shown:
        grid.add_row(*(line(cell) if isinstance(cell, str) else cell for cell in row))
    return grid


def bar(share: float, width: int = 10) -> Text:
    filled = min(width, round(share * width))
    colour = "red" if share > 1 else "cyan"
    return Text.assemble(("█" * filled, colour), ("░" * (width - filled), "dim"), f" {share:4.0%}")


def show(result: Result, out: Console) -> None:
    blocks = list(view_of(result).blocks(result))
    if result.not_counted:
        rows = [(each.object, each.reason) for each in result.not_counted]
        blocks.append(table("Not counted, so the figures above are incomplete", ("Object", "Why"), rows))
    with out.capture() as captured:
        for number, block in enumerate(blocks):
            if number:
                out.line()
            out.print(line(block) if isinstance(block, str) else block, crop=False)
    out.file.write("".join(f"{row.rstrip()}\n" for row in captured.get().splitlines()))
