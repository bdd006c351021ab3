"""A warm search of a real index, against the job that filled it."""

import json
import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from PIL import Image

import grounding
from benchmarks.search import multiply
from grounding.bundles.default import no_display
from grounding.bundles.texts import load_text_encoders
from grounding.choices import Preset
from grounding.index.catalogue import CatalogueVideo, catalogue_of
from grounding.index.segments import Segment, SegmentStore
from grounding.index.summaries import summarise
from grounding.language.reading import read_sentence
from grounding.query.examining import examine
from grounding.query.models import stored_index
from grounding.query.path import answer_in_process
from grounding.query.searcher import Searcher
from grounding.regions import Regions
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.video.values import Seam
from tests.commands import SENTENCES, answers, assert_same_answers, run
from tests.footage import real_frames, write_video

SUIT, CYCLIST = SENTENCES


@pytest.fixture(scope="module")
def index(undisturbed):
    return undisturbed.parent / "first-index"


@pytest.fixture(scope="module")
def warm(index):
    return grounding.Archive(index)


def found_by(output, sentence):
    return [row for row in answers(output) if row["found"] and row["sentence"] == sentence]


def ids(table):
    return table["video_id"].to_pylist()


@pytest.mark.parametrize("sentence", SENTENCES)
def test_a_search_gives_the_jobs_hits_best_first(warm, undisturbed, sentence):
    hits = warm.search(sentence, top_k=1)
    columns = list(grounding.load_results(undisturbed).schema)
    assert list(hits.schema)[: len(columns)] == columns
    assert all(hits["parts"].to_pylist())
    assert_same_answers(answers(hits), found_by(undisturbed, sentence))
    assert hits["score"].to_pylist() == sorted(hits["score"].to_pylist(), reverse=True)
    assert warm.search(sentence, top_k=1, limit=1) == hits.slice(0, 1)
    assert len(warm.search("an elephant")) == 0


def test_the_first_stage_finds_the_few_matches_in_a_large_compressed_index(
    bundle, index, undisturbed, tmp_path
):
    multiply(str(index), str(bundle.folder), large := tmp_path / "large", hours=0.8, least_s=0)
    (scan,) = large.rglob("*.scan")
    made = scan.read_bytes()
    hits = grounding.Archive(large).search(SUIT, top_k=1)
    assert len(hits) == 20
    scan.write_bytes(made[:1000] + bytes(1000) + made[2000:])
    assert grounding.Archive(large).search(SUIT, top_k=1) == hits
    assert scan.read_bytes() == made
    assert {name.partition("/")[2] for name in ids(hits)} <= {
        row["video_id"] for row in found_by(undisturbed, SUIT)
    }


def test_hits_that_cross_windows_are_joined_as_a_job_joins_them(
    int8_bundle, models, index, tmp_path
):
    """The twelve videos one after another, each held for 50 frames: 480 s, and four windows."""
    real, long = (stored_index(None, str(place), Preset.FAST) for place in (index, tmp_path))
    (catalogue := catalogue_of(real)).refresh()
    videos, parts = sorted(catalogue.videos.values(), key=lambda video: video.id[5:]), []
    for number, video in enumerate(videos):
        first = next(real.find(video.entry_hash).chunks())[:1]
        held, frames = first[np.zeros(50, int)], 50 * number + np.arange(50)
        covers_s = 0.8 * np.stack([frames, frames + 1], 1)
        views = replace(
            first.views[[0]], times_s=covers_s[:1, 0], covers_s=covers_s[[[0], [-1]], [[0], [1]]].T
        )
        times = {
            "times_s": covers_s[:, 0],
            "covers_s": covers_s,
            "sampled_times_s": covers_s[:, :1],
        }
        parts.append(
            replace(
                held, **times, sampled_frames=frames[:, None], cuts=frames % 50 == 0, views=views
            )
        )
    facts = replace(videos[0].facts, duration_s=480.0, recorded_at="2024-05-01T23:54:00+00:00")
    store = SegmentStore(long, "long", None)
    store.seal(
        {
            0: Segment(
                start=Seam(0, 0, 0, 0),
                end=None,
                facts=facts,
                written=store.write(parts),
                of_regions=None,
            )
        }
    )
    video = CatalogueVideo("/offline/long.mp4", "long.mp4", "long", "long", long.sampling, facts)
    catalogue_of(long).add([video], [summarise(video.summary, long.find("long").chunks())])

    archive, limits, crossings = grounding.Archive(tmp_path), TubeLimits(None), 0
    searcher = Searcher(str(tmp_path), None, no_display)
    for sentence in (SUIT, "a person", "a bicycle", "a car"):
        encoded = encode_sentences([read_sentence(sentence)], load_text_encoders(int8_bundle))
        (tubes,) = answer_in_process([Regions.join(parts)], encoded, models.grounder, limits)
        expected = [
            (t.start_s, t.end_s, pytest.approx(t.score), len(t.frames))
            for t in tubes
            if t.score >= 0.5
        ]
        for limit in (1, 100):
            hits = archive.search(sentence, limit=limit, top_k="all").to_pylist()
            assert [
                (h["start_s"], h["end_s"], h["score"], len(h["boxes"])) for h in hits
            ] == expected[:limit]
        crossings += sum(start < 128 * n < end for start, end, *_ in expected for n in (1, 2, 3))
        for start_s, end_s, score, _ in expected[:1]:  # `explain` tells of the same hit
            for at_s in (None, start_s, end_s - 0.1):
                best = examine(searcher, sentence, video, at_s, 0.5).tube
                assert (best.start_s, best.end_s, best.score) == (start_s, end_s, score)
    assert crossings > 0
    for at_s in (0, 140, 300, 480):
        miss = examine(searcher, "an elephant", video, at_s, 0.5)
        assert not miss.is_found
        assert miss.tube.start_s <= at_s <= miss.tube.end_s
    every = archive.search("a car", limit=100, top_k="all").to_pylist()
    early = archive.search("a car", limit=100, top_k="all", until=date(2024, 5, 1))
    late = archive.search("a car", limit=100, top_k="all", since="2024-05-02T01:58:41+02:00")
    assert early["start_s"].to_pylist() == [h["start_s"] for h in every if h["start_s"] < 360] != []
    assert late["end_s"].to_pylist() == [h["end_s"] for h in every if h["end_s"] > 281] != []
    assert max(len(early), len(late)) < len(every)


def test_filters_by_path_and_zone(warm):
    every = warm.search("a car", limit=99, top_k="all")
    in_cam1 = [name for name in ids(every) if name.startswith("cam1/")]
    for pattern in ("cam1", "*1/*.mp4", ["nothing", "cam[1-5]"]):
        assert ids(warm.search("a car", limit=99, top_k="all", videos=pattern)) == in_cam1 != []
    right = [
        hit["score"]
        for hit in every.to_pylist()
        if any(box["x1"] + box["x2"] >= 2 * 0.6 * 320 for box in hit["boxes"])
    ]
    assert (
        warm.search("a car", limit=99, top_k="all", zone=(0.6, 0, 1, 1))["score"].to_pylist()
        == right
    )
    assert 0 < len(right) < len(every)
    assert len(set(ids(every))) <= len(warm.search("a car", limit=99)) < len(every) / 2
    assert len(warm.search("a car", since="2020-01-01")) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"videos": "cam7"}, "no indexed video matches"),
        ({"since": "last week"}, "is not a time"),
        ({"since": "2024-05-02", "until": "2024-05-01"}, "must come after"),
        ({"zone": (0, 0, 320, 136)}, "fractions of the picture"),
        ({"videos": 7}, "must be a glob"),
        ({"corrections": ["a.jsonl"]}, "must be a file's path"),
        ({"limit": 0}, "limit"),
        ({"like": "a.jpg"}, "either"),
    ],
)
def test_a_wrong_option_is_named(warm, options, cause):
    with pytest.raises(grounding.InputError, match=cause):
        warm.search(SUIT, **options)


@pytest.mark.parametrize("wrong", [[SUIT], (SUIT, "a dog"), SUIT.encode(), 7, {"sentence": SUIT}])
def test_a_sentence_that_is_no_string_is_refused(warm, wrong):
    with pytest.raises(grounding.InputError, match="must be one string"):
        warm.search(wrong)


def test_ignored_and_misspelt_words_change_no_hit_and_strict_refuses_them(warm):
    plain = warm.search(SUIT).drop_columns(["query_id", "sentence"])
    assert plain.num_rows
    for sentence, note in (
        (f"{SUIT} at 9 pm", 'nothing judges "at 9 pm".*use since='),
        (SUIT.replace("suit", "siut"), '"siut" is not a known word, so it was read as "suit"'),
    ):
        with pytest.warns(UserWarning, match=note) as caught:
            assert warm.search(sentence).drop_columns(["query_id", "sentence"]) == plain
        assert caught[0].filename == __file__
        with pytest.raises(grounding.InputError, match=note):
            warm.search(sentence, strict=True)


def test_the_command_refuses_ignored_words_if_it_is_strict(index):
    printed = run("search", "--index", index, "-q", f"{SUIT} last night", "--strict", status=2)
    assert '"last night"' in printed
    assert "--since" in printed


def test_a_picture_or_a_hit_finds_things_like_it(warm, undisturbed, tmp_path):
    suits = {row["video_id"] for row in found_by(undisturbed, SUIT)}
    Image.fromarray(real_frames()[40][:, 165:300]).save(tmp_path / "suit.png")
    assert ids(warm.search(like=tmp_path / "suit.png"))[0] in suits
    hit = warm.search(CYCLIST, limit=1)
    assert ids(hit)[0] in ids(warm.search(like=hit, limit=2))


def test_an_index_is_searched_offline_and_while_it_grows(index, undisturbed, tmp_path):
    copy = shutil.copytree(index, tmp_path / "index")
    archive = grounding.Archive(copy)
    before, video = (
        ids(archive.search(SUIT)),
        write_video(tmp_path / "new.mp4", real_frames()[32:52]),
    )
    plain = grounding.ground(video, SUIT, preset="fast")
    for _ in range(2):  # the second time it is in the index
        assert grounding.ground(video, SUIT, preset="fast", index=copy) == plain
    video.unlink()
    assert "new.mp4" not in before
    assert_same_answers(answers(archive.search(SUIT, top_k=1, videos="new.mp4")), answers(plain))


def test_a_notebook_shows_hits_as_pictures_and_other_tables_as_ever(index):
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    try:
        hits = grounding.Archive(index).search(f"{SUIT} <b>", limit=2, threshold=0.1)
        html = shell.display_formatter.format(hits)[0]["text/html"]
        assert (html.count('<img src="data:image/jpeg'), html.count("&lt;b&gt;")) == (2, 2)
        assert "text/html" not in shell.display_formatter.format(hits.select(["score"]))[0]
    finally:
        InteractiveShell.clear_instance()


def test_index_takes_in_what_is_new_and_search_follows(archive, index, undisturbed, tmp_path):
    videos, copy = shutil.copytree(archive, tmp_path / "videos"), tmp_path / "index"
    shutil.copytree(index / "v2", copy / "v2")  # as an earlier release left it
    search = ["search", "--index", copy, "-q", SUIT, "--top-k", 1]
    assert "no catalogue yet" in run(*search, status=2)
    (videos / "empty.mp4").touch()
    command = ["index", videos, "--index", copy, "--preset", "fast"]
    assert "12 ok, 0 partial, 1 failed (13 in this run)" in run(*command, status=3)
    assert json.loads(run("status", copy, "--json"))["by_status"] == {"ok": 12, "failed": 1}
    assert "0 to do" in run(*command, "--dry-run")
    assert "12 to do" in run(*command, "--dry-run", "--preset", "balanced")

    best, *others = sorted(found_by(undisturbed, SUIT), key=lambda row: -row["score"])
    (videos / best["video_id"]).rename(videos / "renamed.mp4")
    for name in ("empty.mp4", *(row["video_id"] for row in others)):
        (videos / name).unlink()
    assert "(0 in this run)" in run(*command)
    hits = list(map(json.loads, run(*search, "--format", "jsonl").splitlines()))
    assert [(hit["video_id"], hit.get("notes")) for hit in hits] == [
        ("renamed.mp4", None),
        *((row["video_id"], ["gone"]) for row in others),
    ]
    run(*command, "--prune")
    shutil.rmtree(videos)
    assert f"1 hit from a search of {12 - len(others)} videos" in run(*search)
