"""What the last release's output is resumed with, refused, or warned of. No job here needs Ray."""

import json
import os
import shutil

import pytest

from grounding.bundles.default import no_display
from grounding.errors import InputError
from grounding.jobs.correcting import job_corrections
from grounding.jobs.launch import launch
from grounding.jobs.planning.estimate import describe
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import make_spec
from grounding.query.models import choose_model
from tests.commands import run, tiny_bundle
from tests.released.stored import V2, V3


@pytest.fixture
def samples():
    return V3


def spec(**options):
    return make_spec(str(V2 / "job.yaml"), **options)


def resume(**options):
    return launch(Planner(spec(**options)), no_display, no_display)


def model_hash(folder):
    return json.loads((folder / "output/job.json").read_text())["model_hash"]


def test_the_scorer_is_part_of_the_model_so_earlier_scores_are_named(stored, caplog):
    assert resume().processed == 0
    assert model_hash(stored) != model_hash(V3)
    assert "1 videos were answered by an earlier release's model, whose" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": tiny_bundle}, "the model was"),
        ({"model": lambda: "training-free"}, "the model was"),
        ({"corrections": lambda: "verdict.jsonl"}, "the corrections were none and are now 1"),
    ],
)
def test_a_dry_run_refuses_what_the_run_would_and_writes_nothing(stored, options, cause):
    verdict = {"video": "carphone.mp4", "sentence": "a man in a suit", "span_s": None}
    (stored / "verdict.jsonl").write_text(json.dumps(verdict))
    os.utime(stored / "videos/carphone.mp4", (5, 5))  # so that a run would keep its hash
    before = sorted(stored.rglob("*"))
    assert "0 to do" in describe(spec())[0]
    with pytest.raises(InputError, match=cause):
        describe(spec(**{key: str(value()) for key, value in options.items()}))
    assert sorted(stored.rglob("*")) == before


def test_a_dry_run_takes_the_corrections_that_the_output_has(stored):
    verdict = {"video": "carphone.mp4", "sentence": "a man in a suit", "span_s": None}
    (stored / "verdict.jsonl").write_text(json.dumps(verdict))
    shutil.copytree(V2 / "index", "index")
    record = json.loads((file := stored / "output/job.json").read_text())
    planner = Planner(spec(corrections="verdict.jsonl"))
    model = choose_model("bundle", planner.spec.engine, no_display)
    with job_corrections(planner.spec, planner, model) as corrections:
        file.write_text(json.dumps(record | {"corrections": corrections.record()}))
    assert "0 to do" in describe(planner.spec)[0]
    with pytest.raises(InputError, match="are now none"):
        describe(spec())


def test_a_folder_that_cannot_be_read_fails_the_job(stored):
    (stored / "videos/locked").mkdir(mode=0)
    # Root reads anything until it gives up that right.
    as_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    printed = run("run", "--job", V2 / "job.yaml", status=3, wrapper=as_user)
    assert "Unread:   1 folders" in printed
