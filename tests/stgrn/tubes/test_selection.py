from dataclasses import replace

import numpy as np
import pytest

from grounding.stgrn.graph.linking import link
from grounding.stgrn.tubes.selection import Selector
from grounding.stgrn.tubes.spans import anchors
from grounding.stgrn.tubes.values import Scores
from tests.builders import random_regions


@pytest.mark.parametrize("follow_tracks", [True, False])
def test_no_tube_covers_a_gap_in_the_recording(follow_tracks):
    regions, late_s = random_regions(10, cuts=[4]), 3600.0 * (np.arange(10) >= 4)
    regions.boxes_xyxy[:], regions.embeddings[:] = regions.boxes_xyxy[0], regions.embeddings[0]
    regions = replace(
        regions,
        times_s=regions.times_s + late_s,
        covers_s=regions.covers_s + late_s[:, None],
        sampled_times_s=regions.sampled_times_s + late_s[:, None],
    )
    logits = np.tile([5.0, -5, -5, -5], (10, 1))
    scores = Scores(np.zeros((10, 1)), anchors(10, [100]), logits, logits)
    tubes = Selector(link(regions), follow_tracks=follow_tracks).tubes(scores, most=4)
    assert (tubes[0].start_s, tubes[0].end_s) == pytest.approx((3601.6, 3604))
    assert not follow_tracks or (tubes[1].start_s, tubes[1].end_s) == pytest.approx((0, 1.6))
    assert all(tube.end_s - tube.start_s < 4 for tube in tubes)
