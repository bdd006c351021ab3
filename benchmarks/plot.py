"""Draws speed against accuracy from the first table of docs/performance.md.

python -m benchmarks.plot [FILE]
"""

import re
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

_PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def main() -> None:
    table = re.search(r"(^\|.*\n)+", _PAGE.read_text(), re.MULTILINE)
    assert table
    header, _, *rows = ([c.strip(" `") for c in line.split("|")] for line in table[0].splitlines())
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        name, speed = row[1], float(row[header.index("Video seconds a second")])
        value, low, high = map(float, re.findall(r"[\d.]+", row[header.index("m_vIoU")]))
        colour = "tab:grey" if "script" in name else "tab:blue"
        axes.errorbar(speed, value, [[value - low], [high - value]], fmt="o", color=colour)
        axes.annotate(name, (speed, high), (0, 4), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlim=(0.1, 6), ylim=(0, 0.55))
    axes.set_xticks(ticks := (0.1, 0.2, 0.5, 1, 2, 5), map(str, ticks))
    axes.minorticks_off()
    axes.set(xlabel="Seconds of video a second, on 2 cores", ylabel="m_vIoU, with 95% interval")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fixed"}):
        file = sys.argv[1] if sys.argv[1:] else _PAGE.with_name("speed-and-accuracy.svg")
        figure.savefig(file, metadata={"Date": None})


if __name__ == "__main__":
    main()
