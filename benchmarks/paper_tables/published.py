"""The tables' rows, with the figures of Zhang et al. on VidSTG in per cent.

A row's result is named "method/use". Figures are m_tIoU, m_vIoU, vIoU@0.3 and vIoU@0.5.
"""

from dataclasses import dataclass
from typing import Literal

from benchmarks.paper_tables.methods import ENCODERS

Figures = tuple[float | None, ...]


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    rows: dict[str, tuple[str, Figures]]  # by name: the result, and what was published
    against: str = "stgrn/own"  # differences are from this, or from STGRN with the true span
    form: Literal["statements", "questions"] | None = None


_TABLE_2 = {  # statements, then questions
    "Random": ("trivial/random", (5.18, 0.69, 0.04, 0.01), (5.35, 0.60, 0.02, 0.01)),
    "Whole segment": ("trivial/whole", (), ()),
    "GroundeR + TALL": ("GroundeR/TALL", (34.63, 9.78, 11.04, 4.09), (33.73, 9.32, 11.39, 3.24)),
    "STPR + TALL": ("STPR/TALL", (34.63, 10.40, 12.38, 4.27), (33.73, 9.98, 11.74, 4.36)),
    "WSSTG + TALL": ("WSSTG/TALL", (34.63, 11.36, 14.63, 5.91), (33.73, 10.65, 13.90, 5.32)),
    "GroundeR + L-Net": (
        "GroundeR/L-Net",
        (40.86, 11.89, 15.32, 5.45),
        (39.79, 11.05, 14.28, 5.11),
    ),
    "STPR + L-Net": ("STPR/L-Net", (40.86, 12.93, 16.27, 5.68), (39.79, 11.94, 14.73, 5.27)),
    "WSSTG + L-Net": ("WSSTG/L-Net", (40.86, 14.45, 18.00, 7.89), (39.79, 13.36, 17.39, 7.06)),
    "STGRN, greedy": ("stgrn/greedy", (48.47, 18.99, 23.63, 13.48), (46.98, 17.46, 20.02, 11.92)),
    "STGRN": ("stgrn/own", (48.47, 19.75, 25.77, 14.60), (46.98, 18.32, 21.10, 12.83)),
    "GroundeR, true span": (
        "GroundeR/true",
        (None, 28.80, 43.20, 22.74),
        (None, 26.11, 38.37, 18.34),
    ),
    "STPR, true span": ("STPR/true", (None, 29.72, 44.78, 23.83), (None, 26.97, 39.89, 20.07)),
    "WSSTG, true span": ("WSSTG/true", (None, 33.32, 50.01, 29.98), (None, 30.05, 44.54, 25.76)),
    "STGRN, true span": ("stgrn/true", (None, 38.04, 54.47, 34.80), (None, 35.70, 47.79, 31.41)),
}
_FULL = ("stgrn/own", (47.64, 18.96, 23.19, 13.62))
_NO_EXPLICIT = ("implicit+temporal/own", (46.70, 18.07, 22.23, 13.12))

TABLES = [
    *(
        Table(f"Table 2, {form}", {n: (row[0], row[at]) for n, row in _TABLE_2.items()}, form=form)
        for at, form in enumerate(("statements", "questions"), 1)
    ),
    Table(
        "Table 3: subgraphs",
        {
            "Implicit": ("implicit/own", (44.81, 17.13, 21.08)),
            "Explicit": ("explicit/own", (45.56, 17.58, 21.49)),
            "Temporal": ("temporal/own", (45.12, 17.53, 21.91)),
            "Implicit, explicit": ("implicit+explicit/own", (45.99, 17.72, 22.07)),
            "Implicit, temporal": _NO_EXPLICIT,
            "Explicit, temporal": ("explicit+temporal/own", (47.12, 18.28, 22.52)),
            "All three": _FULL,
            "All three, second seed": ("seed-1/own", ()),
            "All three, third seed": ("seed-2/own", ()),
        },
    ),
    Table(
        "Figure 3: layers",
        {str(n): _FULL if n == 2 else (f"layers-{n}/own", ()) for n in range(1, 6)},
    ),
    Table(
        "Table 5: the explicit convolution",
        {
            "None": _NO_EXPLICIT,
            "Undirected GCN": ("gcn/own", (46.81, 18.13, 22.28, 13.06)),
            "Undirected GAT": ("gat/own", (47.08, 18.21, 22.35, 13.20)),
            "Directed GCN": _FULL,
        },
    ),
    Table(
        "Table 6: the query",
        {
            "WSSTG + L-Net, GRU": ("WSSTG/L-Net", (40.27, 13.85, 17.66)),
            "WSSTG + L-Net, entity attention": ("WSSTG-entity/L-Net-entity", (41.22, 14.32, 20.08)),
            "STGRN, GRU": ("gru/own", (46.93, 18.42, 22.41)),
            "STGRN, entity attention": _FULL,
        },
    ),
    Table(
        "The VID-sentence supplement: trimmed clips, trained without boxes",
        {
            "Random": ("trivial-supplement/true", ()),
            **{
                f"{name}, {kind}": (f"{name}-{kind}/true", ())
                for name in ("DVSA", "GroundeR")
                for kind in ENCODERS
            },
            "Zhou et al., per frame": ("Zhou/true", ()),
        },
        against="Zhou/true",
    ),
]
