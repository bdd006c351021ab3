import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from grounding.bundles.texts import load_text_encoders
from grounding.errors import InputError
from grounding.geometry import iou
from grounding.kinds import KINDS
from grounding.language.lexicon import COLOURS
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.evidence.scorer import shipped_scorer
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.network.model import STGRN
from grounding.training.simulator.views import ENCODERS
from grounding.training.unlabelled import collage
from grounding.training.unlabelled.describing import described_clips
from grounding.training.unlabelled.scenes import UnlabelledScenes, near_misses
from grounding.training.unlabelled.trust import TrustJudge
from grounding.training.unlabelled.values import long_runs
from grounding.training.validation import as_grounder, measure
from tests.builders import put, random_regions, with_views

CHAIR = (0.7, 0.5, 0.9, 0.9)


def room(is_taught=False):
    """A person in red is there in frames 2 to 13, and walks right until frame 8. A chair stays."""
    regions, x = random_regions(16, count=6), 0.07 * np.minimum(np.arange(12), 6)
    walk = np.column_stack([x, np.full(12, 0.3), x + 0.2, np.full(12, 0.9)])
    put(regions, 0, "person", KINDS.index("person"), slice(2, 14), walk, COLOURS.index("red"))
    put(regions, 1, "chair", KINDS.index("furniture"), slice(None), CHAIR)
    regions = with_views(regions)
    (clip,), encoded = described_clips([(regions, regions)], ENCODERS, is_taught=is_taught)
    return clip, encoded


ROOM, ENCODED = room()


def said_of(clip):
    return {s.sentence: (s.start, s.end, thing) for thing in clip.things for s in thing.statements}


def scenes_of(clips, encoded, **given):
    settings = {"count": 8, "seed": 0, "sentences": 4, "false_share": 0, "joined": 3, "pasted": 2}
    return UnlabelledScenes(clips, encoded, **settings | given)


def test_sentences_say_what_the_tracks_do_and_when():
    said = said_of(ROOM)
    assert said["the person in red"][:2] == (2, 14)
    assert said["the chair"][:2] == (0, 16)
    assert said["the person is moving right"][:2] == pytest.approx((2, 8), abs=1)
    assert "the person is moving left" not in said
    start, end, thing = said["what is the person next to?"]
    assert (start, end) == pytest.approx((6, 14), abs=1)
    np.testing.assert_allclose(thing.boxes_xyxy[start], CHAIR, atol=1e-6)


def test_a_teacher_gives_its_own_tubes_as_the_answers():
    start, end, thing = said_of(room(is_taught=True)[0])["the person in red"]
    assert (start, end) == (2, 14)
    np.testing.assert_allclose(thing.boxes_xyxy[2:14], ROOM.regions.boxes_xyxy[2:14, 0], atol=1e-6)


def test_spans_move_with_the_frames_that_are_cut_and_joined():
    clip = collage.join([collage.cut(ROOM, 0, 2), collage.cut(ROOM, 10, 16)])
    assert said_of(clip)["the person in red"][:2] == (2, 6)
    assert np.flatnonzero(clip.regions.cuts).tolist() == [2]
    np.testing.assert_allclose(clip.regions.edges_s, 0.4 * np.arange(9), atol=1e-9)


@given(st.integers(0, 10_000))
def test_every_answer_of_a_collage_lies_on_regions_of_its_scene(seed):
    scene = scenes_of([ROOM], ENCODED, seed=seed)[0]
    boxes = scene.regions.boxes_xyxy
    assert (np.diff(scene.regions.times_s) > 0).all()
    assert -1e-6 <= boxes.min() <= boxes.max() <= 1 + 1e-6
    for tube in (example.answer for example in scene.examples):
        fits = iou(boxes, tube.boxes_xyxy[:, None]).max(1)[int(tube.start) : int(tube.end)]
        assert fits.min() > 0.99


def test_a_pasted_thing_keeps_only_what_is_true_of_it_anywhere():
    empty, person = collage.cut(ROOM, 14, 16), said_of(ROOM)["the person"][2]
    host = collage.join([empty] * 8)
    pasted = said_of(collage.paste(np.random.default_rng(0), host, ROOM, person, 1))
    assert pasted["the person in red"][:2] == (3, 15)
    assert "who is next to the chair?" not in pasted


def test_a_false_sentence_differs_by_one_word():
    assert near_misses(["the red car", "the blue car", "the red bus", "the car"]) == {
        "the red car": ["the blue car", "the red bus"],
        "the blue car": ["the red car"],
        "the red bus": ["the red car"],
        "the car": [],
    }


@given(st.lists(st.booleans(), min_size=1), st.integers(1, 4))
def test_long_runs_are_those_of_a_plain_scan(values, least):
    words = "".join("x" if value else " " for value in values).split()
    runs = long_runs(np.array(values), least)
    assert [end - start for start, end in runs] == [len(w) for w in words if len(w) >= least]
    assert all(all(values[start:end]) for start, end in runs)


def test_heads_that_do_harm_are_not_trusted():
    scenes = list(scenes_of([ROOM], ENCODED))
    torch.manual_seed(0)
    model = STGRN(ModelConfig(width=8)).eval()
    torch.nn.init.normal_(model.when.offsets.weight, std=1000)
    torch.nn.init.normal_(model.where.node.weight, std=1000)
    free = measure(Grounder(None, shipped_scorer(training_free=False)), scenes)[:, 1].mean()
    assert measure(as_grounder(model), scenes)[:, 1].mean() < free
    assert TrustJudge(scenes)(model).v_iou == pytest.approx(free)
    assert model.config.trust == 0


def test_no_trust_above_the_most_is_tried():
    model, tried = STGRN(ModelConfig(width=8)).eval(), set()
    model.register_forward_hook(lambda *_: tried.add(model.config.trust))
    TrustJudge([scenes_of([ROOM], ENCODED)[0]], max_trust=0.4)(model)
    assert tried - {0} == {0.25, 0.4}


def test_videos_with_nothing_in_them_are_refused():
    regions = random_regions(12)
    with pytest.raises(InputError, match="sees too little"):
        scenes_of(*described_clips([(regions, regions)], ENCODERS, is_taught=False))[0]


def test_real_tracks_give_sentences_that_can_be_answered(bundle, bikes_regions):
    encoders = load_text_encoders(bundle)
    clips, encoded = described_clips([(bikes_regions, bikes_regions)], encoders, is_taught=False)
    assert {"the person", "the car", "the bicycle"} <= encoded.keys()
    assert measure(Grounder(), scenes_of(clips, encoded))[:, 1].mean() > 0.3
