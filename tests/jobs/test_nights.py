"""One output, kept up from night to night."""

import json
import shutil
from datetime import UTC, datetime

import pytest

import grounding
from tests.commands import (
    SENTENCES,
    answers,
    assert_same_answers,
    job_command,
    metric,
    run,
    tiny_bundle,
)
from tests.servers import answering


def first_found(output):
    rows = grounding.load_results(output).to_pylist()
    return {(row["video_id"], row["sentence"]): row["first_found_at"] for row in rows}


def test_each_night_tells_only_what_is_new_and_the_webhook_loses_nothing(archive, tmp_path):
    videos, output, status = tmp_path / "videos", tmp_path / "out", [500]
    shutil.copytree(archive / "cam0", videos, ignore=shutil.ignore_patterns("0[2468].mp4"))
    with answering(lambda *_: (status[0], {})) as (url, requests):
        command = [*job_command(videos, output), "--index", tmp_path / "index"]
        command += ["--webhook", f"{url}/hooks/s3cret"]
        printed = run(*command)
        assert "4 found, 4 new" in printed
        assert "the webhook answered 500" in printed
        first, status[0] = first_found(output), 200

        shutil.copy(archive / "cam1/01.mp4", videos)
        (videos / "00.mp4").unlink()
        since = datetime.now(UTC).isoformat()
        assert "Add --update" in run(*command, "-q", "a taxi", status=2)
        printed += run(*command, "-q", "a taxi", "--update")
        assert "9 found, 5 new" in printed
        assert first.items() <= first_found(output).items()
        assert (metric(output, "hits"), metric(output, "new_hits")) == (9, 5)
        assert metric(output, "index_lookups_total", result="miss") == 1
        assert json.loads(run("status", output, "--json"))["new_hits"] == 5
        assert "5 shown" in run("results", output, "--new-since", since)

        assert "9 found, 0 new" in run(*command, "-q", "a taxi", "--update")
    refused, taken = ({hit["id"] for hit in body["hits"]} for _, _, body in requests)
    assert (len(refused), len(taken), refused < taken) == (4, 9, True)
    stored = b"".join(file.read_bytes() for file in output.rglob("*") if file.is_file())
    assert b"s3cret" not in stored + printed.encode()


@pytest.mark.slow
def test_a_job_with_no_sources_needs_no_video(archive, undisturbed, tmp_path):
    videos, index = shutil.copytree(archive, tmp_path / "videos"), tmp_path / "index"
    run("index", videos, "--index", index, "--model", tiny_bundle(), "--preset", "fast")
    shutil.rmtree(videos)
    options = {"index": index, "model": tiny_bundle(), "threshold": 0, "output": tmp_path / "out"}
    summary = grounding.run_job([], SENTENCES, **options)
    assert (summary.ok, summary.new_hits) == (12, 24)
    assert_same_answers(answers(tmp_path / "out"), answers(undisturbed))
    assert grounding.run_job([], SENTENCES, **options).processed == 0
