"""The geometry of a line chart over the values of an axis."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_MOST_LABELS, _MOST_STEPS = 7, 5


class Spot(NamedTuple):
    value: float
    name: str
    missed: bool


Series = Sequence[Spot | None]


class Point(NamedTuple):
    x: float  # from 0 to 1, as is y
    y: float
    title: str
    missed: bool


class Lines(NamedTuple):
    title: str
    axis: str
    x_labels: list[tuple[float, str]]
    y_labels: list[tuple[float, str]]
    series: list[list[Point]]


def lines_of(title: str, axis: str, labels: Sequence[str], series: Sequence[Series], unit: str) -> Lines:
    """The vertical axis starts at zero, and steps by a round whole number."""
    most = max((spot.value for spots in series for spot in spots if spot), default=0) or 1
    power = 10 ** max(0, math.floor(math.log10(most / _MOST_STEPS)))
    step = next(power * times for times in (1, 2, 5, 10) if power * times * _MOST_STEPS >= most)
    top = math.ceil(most / step) * step
    places = [(number + 0.5) / len(labels) for number in range(len(labels))]
    return Lines(
        title,
        axis,
        list(zip(places, labels, strict=True))[:: math.ceil(len(labels) / _MOST_LABELS)],
        [(value / top, unit + _short(value)) for value in range(0, top + 1, step)],
        [
            [
                Point(x, spot.value / top, f"{spot.name}: {unit}{spot.value:,.0f}", spot.missed)
                for x, spot in zip(places, spots, strict=True)
                if spot
            ]
            for spots in series
        ],
    )


def _short(value: int) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e4 else f"{value:,}"
