"""Runs over an archive that changes. Planning and writing are real; the answers are made up."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import make_spec
from grounding.results.schema import QueryTubes, finished_rows
from grounding.results.writer import OutputWriter
from grounding.video.content import content_hash, sample_hash
from grounding.video.values import VideoFacts
from tests.builders import tube


def put(folder, **contents):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in contents.items():
        (folder / f"{name}.mp4").write_bytes(data)
    return folder


def search(output, *sources, hash_of=content_hash, damage=None, **options):
    """Returns the ids that were searched, and the notes of each row."""
    options = {"sentences": ["a cat"]} | options
    spec = make_spec(None, sources=list(map(str, sources)), output=str(output), **options)
    planner = Planner(spec)
    plan, writer = planner.plan(), OutputWriter(planner.folder, lambda: None, "model")
    queries = [query.record() for query in plan.queries]
    writer.recover()
    job = {"format_version": 1, "model_hash": "model", "spec": spec.model_dump(mode="json")}
    writer.start(job | {"queries": queries})
    writer.drop({row["video_id"] for row in plan.pruned})
    writer.parts.edit(plan.edits)
    writer.expect_again(plan.redone)
    for video in plan.todo:
        answers = [
            QueryTubes(q.id, q.sentence, [tube(0, 5)]) for q in plan.queries_of(video).values()
        ]
        with video.location.open() as file:
            facts = VideoFacts(2.0, 64, 48, 50, 10, damage)
            writer.add(
                finished_rows(video, hash_of(file), facts, answers, threshold=0, only_found=False)
            )
    writer.commit()
    videos, tubes = planner.folder.videos().to_pylist(), planner.folder.tubes().to_pylist()
    assert {(r["video_id"], r["video"]) for r in tubes} == {
        (r["video_id"], r["video"]) for r in videos
    }
    assert len({row["video_id"] for row in videos}) == len(videos)
    search.plan, search.rows = plan, {row["video_id"]: row for row in videos}
    return [video.id for video in plan.todo], {row["video_id"]: row["notes"] for row in videos}


def test_a_removed_video_is_noted_until_it_returns_or_is_pruned(tmp_path):
    out, archive = tmp_path / "out", put(tmp_path / "archive", a=b"1", b=b"2")
    search(out, archive, damage="cut short")
    (archive / "b.mp4").rename(tmp_path / "b.mp4")
    assert search(out, archive) == ([], {"a.mp4": [], "b.mp4": ["gone"]})
    assert search.plan.already == {"partial": 1}
    (tmp_path / "b.mp4").rename(archive / "b.mp4")
    assert search(out, archive) == ([], {"a.mp4": [], "b.mp4": []})
    (archive / "b.mp4").unlink()
    assert search(out, archive, prune=True) == ([], {"a.mp4": []})


def test_pruning_spares_what_is_only_left_out_or_on_another_disk(tmp_path):
    out, archive = tmp_path / "out", put(tmp_path / "archive", a=b"1", b=b"2", c=b"3", intro=b"0")
    search(out, put(tmp_path / "archive2", x=b"4", y=b"5", intro=b"0"))
    shutil.rmtree(tmp_path / "archive2")
    _, before = search(out, archive, damage="cut short")
    assert search(out, archive, prune=True, exclude=["b.*"], limit=1) == ([], before)
    assert search.plan.already == {"ok": 3, "partial": 2}  # the excluded one is no failure
    assert search(out, archive / "a*", prune=True) == ([], before)
    assert not any(before.values())


def test_a_video_that_is_lost_while_the_archive_moves_is_gone(tmp_path):
    out, old = tmp_path / "out", put(tmp_path / "old", a=b"1", b=b"2", c=b"3")
    search(out, old)
    (old / "c.mp4").unlink()
    new = old.rename(tmp_path / "new")
    assert search(out, new) == ([], {"a.mp4": [], "b.mp4": [], "c.mp4": ["gone"]})
    assert search.rows["a.mp4"]["video"] == str(new / "a.mp4")
    assert list(search(out, new, prune=True)[1]) == ["a.mp4", "b.mp4"]


def test_a_renamed_video_takes_its_answers_unless_other_queries_name_it(tmp_path):
    out, archive = tmp_path / "out", put(tmp_path / "archive/door", a=b"1", b=b"2").parent
    put(archive / "yard", c=b"3")
    queries = [{"sentence": "a cat", "video": "door"}, {"sentence": "a fox", "video": "yard"}]
    search(out, archive, sentences=queries)
    (archive / "door/a.mp4").rename(archive / "door/z.mp4")
    (archive / "door/b.mp4").rename(archive / "yard/b.mp4")
    done, notes = search(out, archive, sentences=queries)
    assert done == ["yard/b.mp4"]
    assert notes == {"door/z.mp4": [], "door/b.mp4": ["gone"], "yard/b.mp4": [], "yard/c.mp4": []}


def test_a_query_that_names_a_lost_video_does_not_stop_a_job_that_has_begun(tmp_path):
    archive = put(tmp_path / "archive", a=b"1", b=b"2")
    queries = [{"sentence": "a cat", "video": name} for name in ("a.mp4", "b.mp4")]
    search(tmp_path / "out", archive, sentences=queries)
    (archive / "b.mp4").unlink()
    for _ in range(2):
        assert search(tmp_path / "out", archive, sentences=queries, prune=True)[1] == {"a.mp4": []}
    with pytest.raises(InputError, match="not among the sources"):
        search(tmp_path / "new", archive, sentences=queries)


@pytest.mark.parametrize("hash_of", [content_hash, sample_hash])  # the second as it once was stored
def test_a_repair_between_the_samples_is_searched_again_and_a_new_date_is_not(tmp_path, hash_of):
    whole = os.urandom(2 << 20)
    holed = whole[:100_000] + bytes(50_000) + whole[150_000:]
    out, archive = tmp_path / "out", put(tmp_path / "archive", a=holed)
    search(out, archive, hash_of=hash_of, damage="a hole")
    os.utime(put(archive, a=whole) / "a.mp4", (5, 5))
    assert search(out, archive, hash_of=hash_of)[0] == ["a.mp4"]
    os.utime(archive / "a.mp4", (9, 9))
    assert search(out, archive)[0] == []
    assert search.rows["a.mp4"]["modified_ns"] == 9 * 10**9


STATES = st.dictionaries(st.sampled_from("abcd"), st.sampled_from([b"1", b"2", b"3"]), min_size=1)


@given(st.lists(STATES, min_size=2, max_size=4))
def test_after_pruning_the_rows_are_those_of_the_archive_whatever_befell_it(
    tmp_path_factory, states
):
    top = tmp_path_factory.mktemp("changing")
    for day, files in enumerate(states):
        shutil.rmtree(top / "archive", ignore_errors=True)
        expected = {}
        for path in put(top / "archive", **files).iterdir():
            os.utime(path, (day, day))
            with path.open("rb") as file:
                expected[path.name] = (str(path), content_hash(file))
        search(top / "out", top / "archive", prune=True)
        assert {n: (r["video"], r["content_hash"]) for n, r in search.rows.items()} == expected
