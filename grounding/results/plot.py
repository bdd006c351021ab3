"""The bars of the report's plot of hits over time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from grounding.choices import Grouping
from grounding.results.counting import TIME_FORMATS, UNDATED

_MOST_BARS = 96


@dataclass(frozen=True, slots=True)
class Plot:
    unit: str  # that one bar stands for
    bars: list[tuple[str, int]]  # when each starts, and its hits
    undated: int


def plot_of(by_hour: Mapping[str, int]) -> Plot | None:
    """None if no hit has a time."""
    counts = {datetime.fromisoformat(hour): n for hour, n in by_hour.items() if hour != UNDATED}
    if not counts:
        return None
    first, last = min(counts), max(counts)
    unit, step, form = "hour", timedelta(hours=1), TIME_FORMATS[Grouping.HOUR]
    if last - first >= _MOST_BARS * step:
        first = first.replace(hour=0)
        days = math.ceil(((last - first).days + 1) / _MOST_BARS)
        unit, step = "day" if days == 1 else f"{days} days", timedelta(days=days)
        form = TIME_FORMATS[Grouping.DAY]
    heights = [0] * ((last - first) // step + 1)
    for at, count in counts.items():
        heights[(at - first) // step] += count
    bars = [((first + n * step).strftime(form), count) for n, count in enumerate(heights)]
    return Plot(unit, bars, by_hour.get(UNDATED, 0))
