import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import grounding
from grounding.engines.devices import cuda_problem
from tests.commands import run, tiny_bundle


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "grounding", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"numpy", "torch", "ray", "pyarrow", "pydantic", "av", "nltk"}


def test_the_stages_and_actors_need_no_pytorch():
    modules = "grounding.jobs.launch, grounding.jobs.actors.decoding, grounding.bundles.loading"
    result = subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; print('torch' in sys.modules)"],
        capture_output=True,
        text=True,
    )
    assert result.stdout == "False\n"


def test_nothing_imports_ray_before_a_job_connects_or_reaches_into_it():
    script = "import sys, grounding._api, grounding.jobs.indexing; print('ray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    sources = Path(grounding.__file__).parent.rglob("*.py")
    assert [file for file in sources if re.search(r"\bray\._[a-z]", file.read_text())] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere", "-q", "a cat"], "nowhere does not exist"),
        (["ARCHIVE"], "give a sentence"),
        (
            ["ARCHIVE", "--queries", "q.csv"],
            'q.csv line 2: the video "02.mp4" is not among the sources.*"cam0/02.mp4"',
        ),
        (["ARCHIVE", "-q", "q.csv"], '"q.csv" is a file, not a sentence.*--queries'),
        (["ARCHIVE", "-q", "a cat says miaow", "--strict"], 'query 1: nothing judges "says miaow"'),
        (["ARCHIVE", "-q", "a cat", "--model", "nowhere"], "not a model bundle"),
        pytest.param(
            ["ARCHIVE", "-q", "a cat", "--engine", "tensorrt"],
            "NVIDIA driver",
            marks=pytest.mark.skipif(not cuda_problem(), reason="has a GPU"),
        ),
    ],
)
def test_wrong_input_exits_with_2_and_starts_nothing(arguments, cause, archive, tmp_path):
    (tmp_path / "q.csv").write_text("sentence,video\na cat,02.mp4\n")
    printed = run(
        "run",
        *(archive if a == "ARCHIVE" else a for a in arguments),
        "-o",
        "out",
        status=2,
        cwd=tmp_path,
    )
    assert re.search(f"^error: .*{cause}", printed)
    assert not (tmp_path / "out").exists()


def test_doctor_names_a_problem_with_its_remedy(bundle, tmp_path, monkeypatch):
    assert '"a man in a suit" is found' in run("doctor")
    (tmp_path / "file").touch()
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path / "file"))
    assert "set GROUNDING_CACHE" in run("doctor", status=1)


def test_doctor_notices_a_library_that_imports_but_cannot_encode(bundle, tmp_path, monkeypatch):
    stand_in = (
        "class Tokenizer:\n"
        "    from_file = staticmethod(lambda file: Tokenizer())\n"
        "    enable_truncation = enable_padding = lambda *given, **named: None\n"
        "    padding = {'length': 64}\n"
        "def __getattr__(name): return None\n"
    )
    (tmp_path / "tokenizers.py").write_text(stand_in)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert re.search("a sentence +problem .*encode_batch.*constraints", run("doctor", status=1))


def test_ignored_words_are_named_wherever_a_sentence_is_shown(filled_index, archive, tmp_path):
    sentence, note = "a man walks, then sits", 'nothing judges "then" in "a man walks, then sits"'
    assert re.search(r"ignored +then", run("explain", sentence))
    command = ["run", archive / "cam0/02.mp4", "-q", sentence, "-o", tmp_path, "--preset", "fast"]
    command += ["--model", tiny_bundle()]
    assert f"Ignored:  {note}" in run(*command, "--dry-run")
    assert f"note: {note}" in run(*command, "--index", filled_index)
    assert json.loads((tmp_path / "job.json").read_text())["queries"][0]["ignored"] == ["then"]
    run("report", tmp_path)
    assert "<mark><bdi>then</bdi></mark>" in (tmp_path / "report.html").read_text()
