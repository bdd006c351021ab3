"""Fine-tuning from labels to a checkpoint, on scenes that were built to have one answer."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from grounding.errors import InputError
from grounding.language.reading import read_sentence
from grounding.query.path import answer_in_process
from grounding.regions import Regions
from grounding.stgrn.checkpoint import load_checkpoint, save_checkpoint
from grounding.stgrn.config import FEATURES_VERSION, ModelConfig
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.network.model import STGRN
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.training.config import Schedule, TrainingConfig
from grounding.training.simulator.views import ENCODERS
from grounding.training.sources import RegionProvider
from grounding.training.tuning import FineTuning
from grounding.training.validation import as_grounder
from grounding.video.values import VideoFacts
from tests.builders import put, random_regions, with_views

BOX = [10, 20, 30, 90]


def widened(vectors):
    """The simulator's views, at the length of SigLIP 2's."""
    return np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, 768 - vectors.shape[-1])])


TEXTS = replace(ENCODERS, views=lambda texts: widened(ENCODERS.views(texts)))


@dataclass
class Video:
    regions: Regions
    facts: VideoFacts

    def chunks(self, *_):
        yield self.regions


def video(name):
    """`dog-3` shows a dog throughout. `odd-3` shows one too, whose views have a mark."""
    kind, number = name.split("-")
    regions = random_regions(12, seed=int(number))
    put(regions, 0, "cat" if kind == "cat" else "dog", 1, slice(None), np.array(BOX) / 100)
    views = with_views(regions).views
    frames, crops = widened(views.frames), widened(views.regions)
    frames[..., -8:] = crops[..., -8:] = 30 * (kind == "odd")
    views = replace(views, frames=frames, regions=crops)
    return Video(replace(regions, views=views), VideoFacts(4.8, 100, 100, 24, 12, None))


def labels(kind, numbers, span_s, sentence="a dog", **more):
    return [
        {"video": f"{kind}-{n}", "sentence": sentence, "span_s": span_s} | more for n in numbers
    ]


def best_tube(checkpoint, name, sentence="a dog"):
    limits, encoded = TubeLimits(), encode_sentences([read_sentence(sentence)], TEXTS)
    grounder = as_grounder(load_checkpoint(checkpoint))
    return answer_in_process([video(name).regions], encoded, grounder, limits)[0][0]


@pytest.fixture
def start(tmp_path):
    torch.manual_seed(0)
    model = STGRN(ModelConfig(width=8, frame_width=8, trust=0, features_version=FEATURES_VERSION))
    torch.nn.init.normal_(model.when.offsets.weight)
    save_checkpoint(model, tmp_path / "start.safetensors")
    return tmp_path / "start.safetensors"


@pytest.fixture
def tune(start, tmp_path):
    def run(train, validation=None, *, output="out", start_from=start, report=None, **schedule):
        files = {}
        for name, rows in (("train", train), ("validation", validation)):
            if rows:
                (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
                files[name] = str(tmp_path / f"{name}.jsonl")
        config = TrainingConfig(
            output=str(tmp_path / output),
            start_from=str(start_from),
            labels=files,
            schedule={"workers": 0} | schedule,
        )
        provider = RegionProvider(lambda v, *_: {p: video(p.name) for p in v}, lambda: TEXTS)
        tuned = FineTuning(config, provider).run(report or (lambda *_: None))
        return tuned, tmp_path / output / "best.safetensors"

    return run


def figures(tuned):
    return {row.figure: (row.before.value, row.after.value) for row in tuned.rows}


def test_mostly_absent_labels_remove_the_look_alike_and_nothing_else(tune, start):
    tuned, best = tune(labels("dog", range(6), [0, 99]) + labels("odd", range(22), None))
    assert (tuned.head.is_kept, tuned.weights.is_kept, tuned.last_loss) == (True, False, None)
    assert (figures(tuned)["found"], figures(tuned)["false alarms"]) == ((1, 1), (1, 0))
    assert "m_vIoU" not in figures(tuned)
    assert best_tube(best, "odd-50").score < 0.5 < best_tube(start, "odd-50").score
    assert best_tube(best, "dog-50").score > 0.5
    assert best_tube(best, "cat-50", "a cat").score == best_tube(start, "cat-50", "a cat").score


def test_a_head_finds_what_the_evidence_calls_hopeless_and_outlasts_another_round(tune, start):
    hopeless = labels("odd", range(20), [0, 99], "a car") + labels("dog", range(20), None, "a car")
    _, first = tune(hopeless)
    assert best_tube(start, "odd-50", "a car").score < TubeLimits().hopeless_below
    assert (
        best_tube(first, "dog-50", "a car").score < 0.5 < best_tube(first, "odd-50", "a car").score
    )
    more = labels("dog", range(6), [0, 99]) + labels("odd", range(6), None)
    _, second = tune(more, output="again", start_from=first)
    assert best_tube(second, "odd-50").score < 0.5 < best_tube(second, "odd-50", "a car").score


@pytest.mark.parametrize("yes", [range(0), range(0, 28, 2)])
def test_labels_that_nothing_explains_leave_the_starting_model(tune, start, yes):
    no = sorted(set(range(28)) - set(yes))
    tuned, best = tune(labels("dog", yes, [0, 99]) + labels("dog", no, None))
    assert not tuned.head.is_kept
    assert all(before == after for before, after in figures(tuned).values())
    assert best.read_bytes()[-1000:] == start.read_bytes()[-1000:]
    assert load_checkpoint(best).config == load_checkpoint(start).config


def test_a_wrong_hit_is_about_its_boxes(tune):
    wrong = labels("odd", range(4), None, boxes=[[1, *BOX]])
    wrong += labels("odd", range(4, 8), None, boxes=[[1, 98, 0, 100, 2]])
    tuned, _ = tune(labels("dog", range(4), [0, 99]) + wrong)
    assert figures(tuned)["false alarms"][0] == 0.5


def test_spans_without_boxes_are_learned_and_a_killed_run_is_safe_and_resumes(tune, start):
    def kill(share, words):
        if words.startswith("step 2/"):
            raise KeyboardInterrupt

    spans, schedule = labels("dog", range(20), [0, 2.4]), {"steps": 40, "learning_rate": 0.02}
    with pytest.raises(KeyboardInterrupt):
        tune(spans, report=kill, **schedule)
    assert best_tube(start.parent / "out/best.safetensors", "dog-50").end_s == pytest.approx(4.8)
    tuned, best = tune(spans, **schedule)
    assert tuned.weights.is_kept
    assert figures(tuned)["m_tIoU"][0] == pytest.approx(0.5)
    assert figures(tuned)["m_tIoU"][1] > 0.75
    assert best_tube(best, "dog-50").end_s == pytest.approx(2.4, abs=0.81)
    assert tune(spans, **schedule)[0] == tuned
    with pytest.raises(InputError, match="other settings or data"):
        tune(labels("dog", range(20), [0, 2.0]), **schedule)


def test_weights_that_validate_worse_are_dropped_and_shared_videos_are_named(tune, caplog):
    tuned, best = tune(
        labels("dog", range(8), [0, 1.2], boxes=[[0, *BOX]]),
        labels("dog", range(7, 14), [0, 4.8], boxes=[[0, *BOX]]),
        steps=20,
        learning_rate=0.03,
    )
    assert best_tube(best.with_name("last.safetensors"), "dog-50").end_s < 4
    assert best_tube(best, "dog-50").end_s == pytest.approx(4.8)
    assert (tuned.weights.is_kept, tuned.v_iou) == (False, pytest.approx(1))
    assert 'share 1 videos, such as "dog-7"' in caplog.text


def test_the_schedule_follows_the_data_unless_it_is_given():
    few, many = (Schedule().suited_to(scenes) for scenes in (30, 30_000))
    assert few.steps < 200 < 30_000 / many.scenes_per_batch < many.steps
    assert few.learning_rate < many.learning_rate
    given = Schedule(steps=1800, learning_rate=0.003).suited_to(30)
    assert (given.steps, given.learning_rate, given.validate_every) == (1800, 0.003, 450)
