"""`grounding explain` with a video."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from grounding.cli.diagnosis import describe
from grounding.index.catalogue import CatalogueVideo, catalogue_of
from grounding.query.examining import Examination
from grounding.query.models import stored_index
from grounding.video.values import VideoFacts
from tests.builders import tube
from tests.commands import SENTENCES, answers, run, tiny_bundle

VIDEO = CatalogueVideo("/a.mp4", "a.mp4", "a", "a", None, VideoFacts(9.0, 320, 200, 225, 45, None))
PARTS = [("a person", 0.98), ("red shirt", None), ("a cup", 0.4)]


def test_a_miss_is_told_with_its_tube_and_parts():
    seen = Examination(VIDEO, 1.2, 0.5, tube(5, 15, 0.21, parts=PARTS), tube(30, 40, 0.8))
    assert list(describe(seen)) == [
        "Not found in a.mp4 at 0:01.2: the best tube scores 0.21, under the threshold of 0.5.",
        "The tube runs from 0:01.0 to 0:03.0. At 0:01.2 its box goes from (80, 50) to (160, 150) "
        "in a picture of 320 x 200 pixels.",
        "This is how well each part was seen, from 0 to 1:",
        "        0.98  a person",
        "  not judged  red shirt",
        "        0.40  a cup",
        'The weakest part is "a cup".',
        'The footage is grey there, so "red shirt" could not be judged. Such a tube scores little '
        "more than 0.5 at best.",
        "It is found at another time: from 0:06.0 to 0:08.0, with a score of 0.80.",
    ]


@pytest.mark.parametrize(
    ("best", "said"),
    [
        (tube(0, 5, 0.4996), "Not found in a.mp4: the best tube scores 0.4996, under"),
        (tube(0, 5, 0.5), "Found in a.mp4: the best tube scores 0.50, which reaches"),
        (tube(0, 5), "no scores for the parts"),
        (None, "Not found in a.mp4: there is no tube"),
    ],
)
def test_close_calls_and_tubes_with_no_parts_are_told(best, said):
    assert said in " ".join(describe(Examination(VIDEO, None, 0.5, best)))


@pytest.fixture
def explain(filled_index):
    def explain(*flags, **options):
        model = "--model", tiny_bundle()
        return run("explain", SENTENCES[0], "--index", filled_index, *model, *flags, **options)

    return explain


@pytest.fixture(scope="module")
def row(undisturbed):
    """What the job said of one video."""
    wanted = "cam0/02.mp4", SENTENCES[0]
    return next(r for r in answers(undisturbed) if (r["video_id"], r["sentence"]) == wanted)


def test_a_hit_and_a_miss_both_have_the_jobs_score(explain, archive, row):
    for name, threshold, outcome in (
        ("cam0/02.mp4", 0, "Found"),
        ("02.mp4", 1, "Not found"),
        (archive / "cam0/02.mp4", 1, "Not found"),
    ):
        printed = explain("--video", name, "--threshold", threshold)
        said = f"{outcome} in cam0/02.mp4: the best tube scores {row['score']:.2f}"
        assert printed.index("read as") < printed.index(said) < printed.index("how well each part")
        assert f"from 0:{row['start_s']:04.1f} to 0:{row['end_s']:04.1f}" in printed


def test_it_needs_no_ray_or_pytorch_and_plain_explain_loads_no_index(explain):
    def imported(printed):
        return {line.rpartition("|")[2].strip() for line in printed.splitlines()}

    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    printed = explain("--video", "02.mp4", "--at", "0:01.2", env=env)  # its very end
    assert "in cam0/02.mp4 at 0:01.2" in printed
    assert imported(printed) & {"ray", "torch", "numpy"} == {"numpy"}
    assert "grounding.query.searcher" not in imported(run("explain", "a cat", env=env))


def test_verdicts_are_named_as_the_reason(explain, tmp_path):
    for span_s, said in (([0, 1], "a verdict marks it right"), (None, "to 0:01.2 as wrong")):
        verdict = {"video": "cam0/02.mp4", "sentence": SENTENCES[0], "span_s": span_s}
        (file := tmp_path / "labels.jsonl").write_text(json.dumps(verdict))
        printed = explain("--video", "02.mp4", "--corrections", file)
        assert said in printed
        assert ("Not found" in printed) == (span_s is None)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--index needs --video"),
        (["--video", "cam0/2.mp4"], 'no video "cam0/2.mp4". Its ids are like "cam0/02.mp4"'),
        (
            ["--video", "02.mp4", "--at", "1:30"],
            "1:30.0 is outside cam0/02.mp4, which ends at 0:01",
        ),
        (["--video", "02.mp4", "--at", "-1"], '--at "-1" is not a time'),
        (["--video", "02.mp4", "--at", "nan"], '--at "nan" is not a time'),
        (["--video", "02.mp4", "--threshold", "2"], "threshold"),
    ],
)
def test_a_wrong_flag_is_named(explain, flags, cause):
    assert cause in explain(*flags, status=2)


def test_a_video_or_a_time_needs_an_index():
    assert "--video needs --index" in run("explain", "a cat", "--video", "a.mp4", status=2)
    assert "need --index and --video" in run("explain", "a cat", "--at", "0", status=2)


def test_a_name_that_two_videos_have_is_refused(explain, filled_index):
    (catalogue := catalogue_of(stored_index(str(tiny_bundle()), str(filled_index)))).refresh()
    video = next(video for video in catalogue.videos.values() if video.id == "cam0/02.mp4")
    catalogue.add([replace(video, id="cam9/02.mp4", address="/offline/cam9/02.mp4")], [])
    assert '"cam0/02.mp4" and "cam9/02.mp4"' in explain("--video", "02.mp4", status=2)
    assert "in cam9/02.mp4: the best tube" in explain("--video", "cam9/02.mp4")


def test_a_video_that_the_index_has_lost_is_not_called_a_miss(explain, filled_index):
    shutil.rmtree(filled_index / "v2")
    assert "the index has lost part of cam0/02.mp4" in explain("--video", "02.mp4", status=2)
