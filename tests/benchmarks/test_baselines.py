"""The papers' methods: each must learn a task that is easy, and the tables must come out."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.baselines.answers import Span
from benchmarks.baselines.encoders import NetVlad
from benchmarks.baselines.proposals import linked_tubes, segment_shares
from benchmarks.paper_tables.data import Data
from benchmarks.paper_tables.methods import METHODS, trained
from benchmarks.paper_tables.published import TABLES
from grounding.evidence.encoding import encode_sentences
from grounding.language.reading import read_sentence
from grounding.model.config import ModelConfig
from grounding.training.config import Schedule, TrainingConfig
from grounding.training.examples import Example, Scene, TrueTube
from grounding.training.loop import TrainingData
from grounding.training.losses import LossWeights
from grounding.training.simulator.views import ENCODERS
from tests.builders import random_regions

NOUNS = "dog cat horse bird car ball toy cup".split()
ENCODED = encode_sentences([read_sentence(f"a {noun}") for noun in NOUNS], ENCODERS)
FRAMES, COUNT = 8, 4
COLUMNS = np.float32([(n / COUNT, 0.2, (n + 1) / COUNT, 0.8) for n in range(COUNT)])
# These learn slowly, and half-way there a CPU's rounding decides their score.
MORE_STEPS = {"GroundeR-LSTM": 2000, "GroundeR-NetVLAD": 2000, "layers-5": 500}
LOWER_RATE = {"GroundeR-NetVLAD": 0.003}  # at the usual one, its score swings with the seed


def easy_scene(seed):
    """Two things stand in two of four places, and each glows for its own three frames."""
    rng, regions = np.random.default_rng(seed), random_regions(FRAMES, COUNT, seed)
    things, width = rng.permutation(len(NOUNS))[:COUNT], 2 * len(NOUNS)
    looks, examples = np.zeros((FRAMES, COUNT, width)), []
    for slot in rng.permutation(COUNT)[:2]:
        start = int(rng.integers(FRAMES - 2))
        looks[:, slot, things[slot]] = 1
        looks[start : start + 3, slot, len(NOUNS) + things[slot]] = 1
        boxes = np.tile(COLUMNS[slot], (FRAMES, 1))
        examples.append(Example(ENCODED[things[slot]], TrueTube(start, start + 3, boxes)))
    regions = replace(
        regions,
        boxes_xyxy=np.tile(COLUMNS, (FRAMES, 1, 1)),
        embeddings=np.float16(looks / 2),
        frame_features=np.float16(looks.sum(1) / 2),
    )
    return Scene(regions, examples, [])


@pytest.fixture(scope="module")
def easy():
    scenes = [easy_scene(seed) for seed in range(440)]
    schedule = Schedule(
        steps=250,
        validate_every=1000,
        scenes_per_batch=8,
        learning_rate=0.01,
        workers=0,
        loss=LossWeights(alignment=10, regression=0.1),
    )
    model = ModelConfig(evidence=False, width=16, frame_width=24, word_width=8, clip_widths=(3, 7))
    words = {token.lemma: token for encoded in ENCODED for token in encoded.parse.tokens}
    training = TrainingData(scenes[40:], [], scenes[40:42])
    return Data(
        TrainingConfig(model=model, schedule=schedule), training, scenes[:40], words, 2 * len(NOUNS)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if not method.seed])
def test_each_method_learns_an_easy_task(name, easy, tmp_path):
    method = METHODS[name]
    if method.baseline or name in MORE_STEPS:  # a baseline's steps are far cheaper
        rate = LOWER_RATE.get(name, easy.config.schedule.learning_rate)
        changes = {"steps": MORE_STEPS.get(name, 500), "learning_rate": rate}
        longer = easy.config.schedule.model_copy(update=changes)
        easy = replace(easy, config=easy.config.model_copy(update={"schedule": longer}))
    v_iou = method.objective.measure(trained(method, easy, tmp_path), easy.test)[:, 1].mean()
    assert v_iou > 0.7  # guessing between the things gives 0.5, and the whole segment 0.38


def test_tubes_follow_things_whose_places_in_the_list_change():
    clip, order = easy_scene(0).regions, np.random.default_rng(0).random((FRAMES, COUNT)).argsort(1)
    frames = np.arange(FRAMES)[:, None]
    mixed = replace(
        clip, boxes_xyxy=clip.boxes_xyxy[frames, order], embeddings=clip.embeddings[frames, order]
    )
    followed = order[frames, linked_tubes(mixed)]
    assert (followed == followed[0]).all()
    assert sorted(followed[0]) == [0, 1, 2, 3]


def test_segments_are_means_of_equal_stretches():
    assert (np.arange(16) @ segment_shares(16)).tolist() == [2 * n + 0.5 for n in range(8)]
    assert (np.arange(2) @ segment_shares(2)).tolist() == [0] * 4 + [1] * 4


def test_a_span_is_never_empty_or_outside_the_clip():
    assert [Span.around(*ends, 10) for ends in ((-3, -1), (12, 11), (4.2, 4.3), (7, 2))] == [
        (0, 1),
        (9, 10),
        (4, 5),
        (2, 7),
    ]


def test_netvlad_has_the_supplements_sizes_at_the_papers_width():
    encoder = NetVlad(10, 256)
    assert encoder.centres.shape == (32, 128)
    assert encoder(torch.randn(1, 30, 8, 10)).shape == (1, 30, 512)


def tables(*arguments):
    command = [sys.executable, "-m", "benchmarks.paper_tables", "--quick", *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_the_quick_run_prints_every_row(bundle, tmp_path):
    printed = tables("-o", tmp_path).stdout
    assert all(f"| {name} |" in printed for table in TABLES for name in table.rows)
    assert "nan" not in printed


@pytest.mark.slow
def test_labelled_data_with_motion_features_runs_and_resumes(tmp_path):
    lines = []
    for folder in ("regions", "i3d"):
        (tmp_path / folder).mkdir()
    for number in range(4):
        scene = easy_scene(number)
        regions, answer = scene.regions, scene.examples[0].answer
        given = {"boxes_xyxy": 100 * regions.boxes_xyxy, "features": regions.embeddings}
        np.savez(
            tmp_path / f"regions/{number}", times_s=regions.times_s, size_px=[100, 100], **given
        )
        motion = np.ones((1, COUNT, 3))
        np.savez(tmp_path / f"i3d/{number}", times_s=[0], rgb=motion, flow=motion)
        label = {
            "video": f"{number}.mp4",
            "sentence": "a dog",
            "span_s": [0.4 * answer.start, 0.4 * answer.end],
            "boxes": [[0, *(100 * answer.boxes_xyxy[0]).tolist()]],
        }
        lines += [json.dumps(label), json.dumps(label | {"span_s": None})]
    (labels := tmp_path / "a.jsonl").write_text("\n".join(lines))
    (tmp_path / "c.yaml").write_text(
        f"labels: {{train: {labels}, validation: {labels}, videos: .}}\n"
        f"regions: {{imported: {tmp_path}/regions}}\nschedule: {{workers: 0}}\n"
        "model: {evidence: false, width: 8, frame_width: 8, clip_widths: [3]}"
    )
    arguments = "--data", tmp_path / "c.yaml", "--i3d", tmp_path / "i3d", "-o", tmp_path / "out"
    first, again = tables(*arguments), tables(*arguments)
    assert "Table 2, statements (4 sentences)" in first.stdout
    assert again.stdout == first.stdout
    assert "Zhou: " in first.stderr
    assert "Zhou: " not in again.stderr
