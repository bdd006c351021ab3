"""`--verify` on real hits, with a server whose answers the test chooses."""

import json
import math
import shutil

import pytest

import grounding
from tests.commands import free_port, metric, run
from tests.servers import chat_server, chats, completion

SUIT, QUESTION = "a man in a suit", "who is riding the bicycle?"


@pytest.fixture
def index(undisturbed, tmp_path):
    return shutil.copytree(undisturbed.parent / "first-index", tmp_path / "index")


def sure_of(word):
    other = "No" if word == "Yes" else "Yes"
    return lambda _: completion(word, **{word: -0.01, other: -4.01})


def test_a_search_drops_what_the_verifier_denies_and_asks_nothing_twice(index):
    archive = grounding.Archive(index)
    plain = archive.search("a car", top_k=1)
    assert len(plain) > 3
    assert plain["verified"].null_count == len(plain)
    with chat_server(sure_of("Yes")) as (url, requests):
        options = {"verify": True, "verifier": url, "verify_limit": 2, "top_k": 1}
        command = ["search", "--index", index, "-q", "a car", "--verify", "--verifier", url]
        assert "2 calls" in run(*command, "--verify-limit", 2, "--top-k", 1, "--dry-run")
        assert not chats(requests)
        agreed = archive.search("a car", **options)
        assert grounding.Archive(index).search("a car", **options) == agreed
        assert len(chats(requests)) == 2
    expected = pytest.approx(1 / (1 + math.exp(-4)))
    assert agreed["verified"].to_pylist()[:3] == [expected, expected, None]
    assert agreed["score"][0].as_py() > plain["score"][0].as_py()
    with chat_server(sure_of("No")) as (url, _):
        denied = archive.search("a car", verify=True, verifier=url, top_k=1, verify_limit=99)
    assert len(denied) < len(plain) / 2


def test_a_hit_stays_with_a_note_if_the_server_is_down(index):
    archive, url = grounding.Archive(index), f"http://127.0.0.1:{free_port()}"
    plain, hits = archive.search(SUIT), archive.search(SUIT, verify=True, verifier=url)
    assert hits.select(["score", "verified"]) == plain.select(["score", "verified"])
    assert set(hits["note"].to_pylist()) == {
        "not verified: the verifier's server cannot be reached"
    }


def test_a_job_checks_the_same_hits_and_mends_failed_checks_later(archive, index, tmp_path):
    state = {"is_up": False}

    def reply(question):
        if not state["is_up"]:
            return {}
        return completion("Cyclist.") if "noun" in question else sure_of("Yes")(question)

    output = tmp_path / "out"
    with chat_server(reply) as (url, requests):
        command = ["run", archive, "-q", SUIT, "-q", QUESTION, "--index", index, "-o", output]
        command += ["--preset", "fast", "--verify", "--verifier", url, "--verify-limit", 2]
        assert "at most 6 calls" in run(*command, "--dry-run")
        assert "not verified: the verifier's server gave no chat" in run(*command)
        assert metric(output, "checks_total", result="failed") == 4
        state["is_up"], requests[:] = True, []
        assert "answer: a cyclist" in run(*command)
        assert metric(output, "verifier_calls_total") == len(chats(requests)) == 6
        run(*command)
        searcher, options = grounding.Archive(index), {"verifier": url, "verify_limit": 2}
        searched = [searcher.search(s, verify=True, top_k=1, **options) for s in (SUIT, QUESTION)]
        assert len(chats(requests)) == 6
    rows = [row for row in grounding.load_results(output).to_pylist() if row["verified"]]
    assert [row["note"] for row in rows] == [None] * 4
    hits = [hit for table in searched for hit in table.to_pylist() if hit["verified"]]
    assert sorted(hit["score"] for hit in hits) == pytest.approx(
        sorted(row["score"] for row in rows if row["found"]), abs=1e-4
    )
    assert json.loads((output / "job.json").read_text())["verifier"]["limit"] == 2
