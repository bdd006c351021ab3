"""Verdicts on scenes that were built to have one answer."""

import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.choices import Preset
from grounding.errors import InputError
from grounding.index.segments import Segment, SegmentStore
from grounding.index.store import RegionIndex
from grounding.io.storage import Location
from grounding.labels.matching import VideoMatcher
from grounding.labels.reading import sentence_key
from grounding.language.reading import read_sentence
from grounding.query.learning.fitting import Example, fit
from grounding.query.learning.learner import Learner
from grounding.query.learning.verdicts import read_verdicts
from grounding.query.learning.videos import IndexedVideo
from grounding.query.path import VideoQuery, answer_in_process
from grounding.stgrn.evidence.adapter import Features
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.graph.windows import WHOLE_VIDEO
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import Extent, JudgedHits
from grounding.training.simulator.detector import encode_text
from grounding.training.simulator.views import ENCODERS
from grounding.video.presets import SAMPLINGS
from grounding.video.values import Seam, VideoFacts
from tests.builders import put, random_regions, tube, with_views

LEFT, RIGHT = (0.1, 0.2, 0.3, 0.9), (0.7, 0.2, 0.9, 0.9)


def scene(*dogs, frames=30, seed=0):
    """Each dog has its frames, its box and a word for its looks."""
    regions = random_regions(frames, 6, seed)
    for slot, (when, box, looks) in enumerate(dogs):
        put(regions, slot, "dog", 1, when, box)
        vector = np.array([1, 0.35]) @ encode_text(["dog", looks])
        regions.embeddings[when, slot] = vector / np.linalg.norm(vector)
    return with_views(regions)


def keys(box, time_s=0):
    return [[time_s, *(100 * corner for corner in box)]]


@pytest.fixture
def ask(tmp_path):
    """The found tubes of "a dog" in each scene, of 100 pixels square, given lines of labels."""

    def stored(name, regions):
        folder = Location.parse(tmp_path / "index")
        index = RegionIndex(folder, SAMPLINGS[Preset.BALANCED], "detector", "views")
        if index.find(name) is None:
            facts = VideoFacts(0.4 * len(regions), 100, 100, 10 * len(regions), 60, None)
            store = SegmentStore(index, name, None)
            written = store.write([regions])
            ends = {"start": Seam(0, 0, 0, 0), "end": None, "of_regions": None}
            store.seal({0: Segment(**ends, facts=facts, written=written)})
        return IndexedVideo(name, f"/archive/{name}", partial(str, name), partial(index.find, name))

    def ask(scenes, lines, top_k=None, range_s=WHOLE_VIDEO, threshold=0.5):
        file, limits = tmp_path / "labels.jsonl", TubeLimits(top_k, threshold)
        file.write_text("".join(json.dumps({"sentence": "a dog"} | line) + "\n" for line in lines))
        videos = [stored(name, regions) for name, regions in scenes.items()]
        verdicts = read_verdicts(str(file), VideoMatcher(videos, advice="unknown"), ["a dog"])
        (encoded,) = encode_sentences([read_sentence("a dog")], ENCODERS)
        learner = Learner("a dog", encoded, Grounder())
        learnt, found = learner.learn(verdicts.on("a dog"), verdicts.notes), {}
        for video in videos:
            chunks, query = (
                video.entry().chunks(),
                VideoQuery(range_s, learnt.judged.get(video.id, JudgedHits())),
            )
            (tubes,) = answer_in_process(chunks, [learnt.sentence], Grounder(), limits, [query])
            found[video.id] = [tube for tube in tubes if tube.score >= threshold]
        return found

    return ask


def seen(tubes):
    """The span and the left edge of each."""
    rows = ((t.start_s, t.end_s, float(t.boxes_xyxy[0, 0])) for t in tubes)
    return sorted(tuple(round(value, 1) for value in row) for row in rows)


ALWAYS = slice(None)
TWO_DOGS = {"a": scene((ALWAYS, LEFT, "spotted"), (ALWAYS, RIGHT, "shaggy"))}


def test_verdicts_tell_look_alikes_apart_in_other_videos(ask):
    scenes = {
        f"{looks}{n}": scene((ALWAYS, LEFT, looks), seed=n)
        for looks in ("spotted", "shaggy")
        for n in range(5)
    }
    lines = [{"video": f"spotted{n}", "span_s": [0, 12]} for n in range(1, 5)]
    lines += [{"video": f"shaggy{n}", "span_s": None} for n in range(1, 5)]
    before, after = (ask(scenes, given, threshold=0) for given in ([], lines))
    gains = {name: after[name][0].score - before[name][0].score for name in ("spotted0", "shaggy0")}
    assert gains["shaggy0"] < min(gains["spotted0"], 0) - 0.02


@pytest.mark.parametrize(("wrong", "other"), [(LEFT, 0.7), (RIGHT, 0.1)])
def test_a_wrong_box_leaves_another_object_to_be_found(ask, wrong, other):
    line = {"video": "a", "span_s": None, "start_s": 0, "end_s": 12, "boxes": keys(wrong)}
    assert seen(ask(TWO_DOGS, [line], top_k=1)["a"]) == [(0, 12, other)]


def test_a_wrong_stretch_leaves_the_rest_of_its_video(ask):
    scenes = {
        "a": scene((slice(10, 30), LEFT, "spotted"), (slice(300, 320), LEFT, "spotted"), frames=400)
    }
    line = {"video": "a", "span_s": None, "start_s": 100, "end_s": 140}
    assert seen(ask(scenes, [])["a"]) == [(4, 12, 0.1), (120, 128, 0.1)]
    assert seen(ask(scenes, [line])["a"]) == [(4, 12, 0.1)]
    assert ask(scenes, [{"video": "a", "span_s": None}], threshold=0) == {"a": []}


def test_a_right_hit_is_found_with_its_span_and_boxes_where_the_model_sees_nothing(ask):
    line = {"video": "/archive/a", "span_s": [2, 5], "boxes": keys(LEFT, 2) + keys(RIGHT, 4)}
    (hit,) = ask({"a": scene()}, [line])["a"]
    assert (hit.score, hit.start_s, hit.end_s) == (1, 2, 5)
    assert hit.times_s == pytest.approx(np.arange(2, 4.9, 0.2))
    assert hit.boxes_xyxy[[0, 5, -1], 0] == pytest.approx([0.1, 0.4, 0.7])
    assert seen(ask({"a": scene()}, [line], range_s=(4, 9))["a"]) == [(4, 5, 0.7)]
    assert ask({"a": scene()}, [line], range_s=(6, 9))["a"] == []


def test_a_mended_span_replaces_the_models_and_takes_its_boxes(ask):
    scenes = {"a": scene((ALWAYS, RIGHT, "spotted"), frames=150)}
    assert seen(ask(scenes, [{"video": "a", "span_s": [35, 45]}])["a"]) == [(35, 45, 0.7)]


def test_a_right_span_with_no_boxes_avoids_a_wrong_box(ask):
    for box, other in ((LEFT, 0.7), (RIGHT, 0.1)):
        lines = [
            {"video": "a", "span_s": [1, 9]},
            {"video": "a", "span_s": None, "boxes": keys(box)},
        ]
        assert seen(ask(TWO_DOGS, lines)["a"]) == [(1, 9, other)]


def test_the_later_of_two_contradictory_verdicts_stands(ask, caplog):
    right, wrong = {"video": "a", "span_s": [0, 12]}, {"video": "a", "span_s": None}
    assert ask(TWO_DOGS, [right, wrong]) == {"a": []}
    assert ask(TWO_DOGS, [wrong, right])["a"][0].score == 1
    assert '1 verdict on "a dog" gave way' in caplog.text


def test_an_empty_file_is_not_passed_over_in_silence(tmp_path, caplog):
    (tmp_path / "a.jsonl").touch()
    verdicts = read_verdicts(str(tmp_path / "a.jsonl"), VideoMatcher([], advice=""), ["a dog"])
    assert verdicts.on("a dog") == []
    assert "a.jsonl holds no verdicts" in caplog.text


def test_verdicts_that_cannot_be_used_are_named(ask, caplog):
    lines = [
        {"video": "a", "span_s": [0, 12], "sentence": " A  DOG."},
        {"video": "a", "span_s": None, "sentence": "a dgo"},
        {"video": "lost.mp4", "span_s": None},
        {"video": "a", "span_s": [50, 60]},
        {"video": "a", "span_s": "soon"},
        {"span_s": None},
    ]
    assert ask(TWO_DOGS, lines)["a"][0].score == 1
    for words in ('"a dgo"', "lost.mp4", "not within its video", "2 verdicts cannot be read"):
        assert words in caplog.text
    with pytest.raises(InputError, match="no verdict that can be used"):
        ask(TWO_DOGS, lines[-2:])


def test_thousands_of_verdicts_all_stand(ask):
    scenes = {"a": scene((ALWAYS, LEFT, "spotted"), frames=500)}
    starts = 0.2 * np.arange(1000)
    lines = [{"video": "a", "span_s": None, "start_s": s, "end_s": s + 0.2} for s in starts[:900]]
    lines += [{"video": "a", "span_s": [s, s + 0.2], "boxes": keys(RIGHT)} for s in starts[900:]]
    sure = [tube for tube in ask(scenes, 2 * lines)["a"] if tube.score == 1 or tube.start_s < 179.9]
    assert [tube.start_s for tube in sure] == pytest.approx(starts[900:])


def test_a_name_must_fit_one_video():
    videos = [IndexedVideo(n, f"/disk/{n}", str, str) for n in ("a/1.mp4", "b/1.mp4", "b/2.mp4")]
    finder = VideoMatcher(videos, advice="index it")
    names = ("a/1.mp4", "/disk/b/1.mp4", "2.mp4", "disk\\b\\2.mp4")
    assert [finder.find(name).id for name in names] == ["a/1.mp4", "b/1.mp4", "b/2.mp4", "b/2.mp4"]
    for name, cause in (("1.mp4", "several"), ("/other/b/2.mp4", "index it")):
        with pytest.raises(InputError, match=cause):
            finder.find(name)


@given(st.lists(st.text("abcé", min_size=1), min_size=1), st.sampled_from(["", ".", " .", "\n"]))
def test_only_a_sentences_words_count(words, ending):
    assert sentence_key("  ".join(words).upper() + ending) == " ".join(words)
    assert sentence_key(" ".join([*words, "a"])) != " ".join(words)


@pytest.mark.parametrize("count", [1, 5, 400])
@pytest.mark.parametrize("is_right", [True, False])
def test_verdicts_of_one_kind_move_the_threshold_their_way_and_not_far(count, is_right):
    features = Features(np.ones(3), np.ones(3), np.ones(3), np.zeros(1))
    shift = fit([Example(is_right, 0.0, features)] * count).bias
    assert 0 < (shift if is_right else -shift) < 1


@given(st.integers(0, 40), st.integers(1, 40), st.integers(0, 40), st.integers(1, 40))
def test_no_frame_of_a_wrong_stretch_is_left(first, length, wrong_first, wrong_length):
    wrong = Extent(wrong_first / 5, (wrong_first + wrong_length) / 5, np.zeros((0, 5)))
    own = set(range(first, first + length))
    allowed = own - set(range(wrong_first, wrong_first + wrong_length))
    parts = JudgedHits(wrong=(wrong,)).rest_of(tube(first, first + length))
    left = {int(frame) // 5 for part in parts for frame in part.frames}
    assert left <= allowed
    assert left == own or allowed != own
    assert all(part.end_s <= wrong.start_s or part.start_s >= wrong.end_s for part in parts)
