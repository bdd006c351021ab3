"""Measured figures beside the published ones, as Markdown."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from benchmarks.paper_tables.published import Table
from grounding.geometry import Floats
from grounding.training.evaluation.figures import NAMES, Estimate, summarise


def lines(table: Table, stored: Callable[[str], Any]) -> Iterator[str]:
    """Intervals are 95%, from resampling test sentences. Those of differences are paired."""

    def ious(result: str) -> dict[str, Floats]:
        method, use = result.split("/")
        values = stored(method)[use]
        if table.form:
            values = values[stored("trivial")["asks"] == (table.form == "questions")]
        return {"all": values}

    if not (count := len(ious(table.against)["all"])):
        return
    yield f"### {table.title} ({count:,} sentences)\n"
    yield f"| | {' | '.join(NAMES)} | m_vIoU less the reference's | Published |"
    yield "|---" * (len(NAMES) + 3) + "|"
    for name, (result, published) in table.rows.items():
        told = result.endswith("/true")
        against = f"{table.against.split('/')[0]}/true" if told else table.against
        figures = summarise(ious(result))[0].figures
        gap = summarise(ious(result), ious(against))[0].figures["m_vIoU"]
        cells = [
            name,
            "" if told else _with_interval(figures["m_tIoU"]),
            _with_interval(figures["m_vIoU"]),
            *(f"{100 * figures[figure].value:.1f}" for figure in NAMES[2:]),
            "reference" if result == against else _with_interval(gap, "+"),
            " / ".join(
                "-" if value is None else f"{value:.2f}"
                for value, _ in zip_longest(published, NAMES if published else ())
            ),
        ]
        yield f"| {' | '.join(cells)} |"
    yield ""


def _with_interval(estimate: Estimate, sign: str = "") -> str:
    value, low, high = (100 * x for x in (estimate.value, estimate.low, estimate.high))
    return f"{value:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"
