import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.geometry import iou, share_inside, span_iou

spans = st.tuples(st.integers(0, 12), st.integers(0, 12)).map(sorted)


def cells(x, y):
    return {(i, j) for i in range(*x) for j in range(*y)}


@given(spans, spans, spans, spans)
def test_box_overlaps_agree_with_counting_pixels(ax, ay, bx, by):
    a, b = (np.array([x[0], y[0], x[1], y[1]], float) for x, y in ((ax, ay), (bx, by)))
    first, second = cells(ax, ay), cells(bx, by)
    assert iou(a, b) == pytest.approx(len(first & second) / max(len(first | second), 1))
    assert share_inside(a, b) == pytest.approx(len(first & second) / max(len(first), 1))


@given(spans, spans)
def test_span_overlap_agrees_with_counting_frames(a, b):
    first, second = set(range(*a)), set(range(*b))
    expected = len(first & second) / max(len(first | second), 1)
    assert span_iou(np.array(a, float), np.array(b, float)) == pytest.approx(expected)
