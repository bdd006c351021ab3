import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.labels.reading import BadRecords, read_labels
from grounding.labels.store import LabelStore
from grounding.review.marks import Mark, PageHit, label_of


def verdict(answer="right", span_s=None, sentence="a cat", start_s=10):
    boxes = [(start_s + n, 10 * n, 0, 10 * n + 5, 5) for n in range(4)]
    hit = PageHit(
        video_id="a",
        content_hash="ab" * 32,
        sentence=sentence,
        start_s=start_s,
        end_s=start_s + 4,
        boxes=boxes,
    )
    return label_of(hit, Mark(answer=answer, span_s=span_s), "/archive/a.mp4", 600)


def store_at(path):
    return LabelStore(Location.parse(path))


def labels_in(path):
    labels = list(read_labels(str(path), bad := BadRecords()))
    assert not bad.lines
    return labels


@pytest.mark.parametrize(
    ("answer", "mended_s", "range_s", "span_s"),
    [
        ("right", None, (8, 16), (10, 14)),
        ("wrong", None, (10, 14), None),
        ("right", (12.5, 20), (10, 22), (12.5, 20)),
        ("right", (10.2, 10.8), (8.2, 14), (10.2, 10.8)),
        ("right", (-5, 900), (0, 600), (0, 600)),
    ],
)
def test_a_verdict_is_a_label_of_only_what_was_watched(
    tmp_path, caplog, answer, mended_s, range_s, span_s
):
    store_at(tmp_path / "l.jsonl").put(verdict(answer, mended_s))
    (label,) = labels_in(tmp_path / "l.jsonl")
    assert (label.video, label.sentence) == ("/archive/a.mp4", "a cat")
    assert (label.range_s, label.span_s) == (range_s, span_s)
    assert label.boxes[:, :2].tolist() == [[10, 0], [11, 10], [12, 20], [13, 30]]
    assert not caplog.records


@pytest.mark.parametrize("span_s", [None, (11, 12), (12.5, 20), (3, 10.5), (8.5, 15.5)])
def test_the_hit_that_was_marked_is_recovered_from_its_label(span_s):
    place = {"video_id": "a", "content_hash": "ab" * 32, "sentence": "a cat"}
    given = PageHit(**place, start_s=0, end_s=1, boxes=[(0, 0, 0, 1, 1)])
    hit = given.as_marked(label := verdict(span_s=span_s))
    assert (hit.start_s, hit.end_s, hit.label_id) == (10, 14, label.id)
    assert [box[:2] for box in hit.boxes] == [(10, 0), (11, 10), (12, 20), (13, 30)]


@pytest.mark.parametrize(
    ("span_s", "cause"), [((12, 12), "end after"), ((13, 11), "end after"), ((20, 30), "overlap")]
)
def test_a_span_that_no_label_could_have_is_refused(span_s, cause):
    with pytest.raises(InputError, match=cause):
        verdict(span_s=span_s)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.binary().filter(lambda data: b"\0" not in data), st.text(min_size=1))
def test_other_lines_are_kept_byte_for_byte(tmp_path_factory, theirs, words):
    file = tmp_path_factory.mktemp("labels") / "l.jsonl"
    file.write_bytes(theirs)
    store, own = store_at(file), verdict(sentence=f"a {words}")
    store.put(own)
    assert [(x.id, x.sentence) for x in store_at(file).labels().values()] == [
        (own.id, own.sentence)
    ]
    store.remove(own.id)
    assert file.read_bytes() in (theirs, theirs + b"\n")


def test_a_new_verdict_replaces_the_old_and_spares_a_line_added_meanwhile(tmp_path):
    file, link = tmp_path / "l.jsonl", tmp_path / "link.jsonl"
    link.symlink_to(file)
    store = store_at(link)
    store.put(verdict("right"))
    file.chmod(0o600)
    with file.open("a") as out:
        out.write(json.dumps({"video": "b.mp4", "sentence": "a dog", "span_s": None}))
    store.put(verdict("wrong"))
    assert [(a.sentence, a.span_s) for a in labels_in(file)] == [("a dog", None), ("a cat", None)]
    assert link.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o600


def test_stores_that_share_a_file_lose_nothing(tmp_path):
    file = tmp_path / "new/l.jsonl"
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: store_at(file).put(verdict(start_s=n)), range(20)))
    assert sorted(label.span_s[0] for label in labels_in(file)) == list(range(20))


def test_a_file_that_adding_lines_would_spoil_is_refused(tmp_path):
    (tmp_path / "wide.jsonl").write_text("{}", "utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        store_at(tmp_path / "wide.jsonl")
    with pytest.raises(InputError, match=r"must end in \.jsonl"):
        store_at(tmp_path / "queries.csv")


def line_of(**more):
    label = {"id": "review-1", "video": "a.mp4", "sentence": "猫", "span_s": None, "end_s": 4}
    return json.dumps(label | more, ensure_ascii=False).encode() + b"\n"


@pytest.mark.parametrize(
    "damaged",
    [
        line_of(id="review-2").partition("猫".encode())[0] + "猫".encode()[:2],
        line_of(id="review-2")[:30] + bytes(500),
        line_of(id="review-2")[:30] + bytes(500) + b'"end_s": 4}',
        line_of(id="review-2", boxes=[[0, 1, 1, float("nan"), 9]]),
        line_of(id="review-2", start_s="n/a"),
    ],
    ids=["cut in a letter", "zeros", "zeros within", "NaN", "not a number"],
)
def test_a_damaged_line_costs_only_itself(tmp_path, damaged):
    (file := tmp_path / "l.jsonl").write_bytes(line_of() + damaged)
    (store := store_at(file)).put(own := verdict())
    read = read_labels(str(file), bad := BadRecords())
    for labels in (read, store.labels().values()):
        assert [(x.id, x.sentence) for x in labels] == [("review-1", "猫"), (own.id, "a cat")]
    assert store.problems() == bad.lines
    assert [problem[:14] for problem in bad.lines] == ["l.jsonl line 2"]
    assert damaged in file.read_bytes()


def test_zeros_after_a_whole_line_cost_nothing(tmp_path):
    (file := tmp_path / "l.jsonl").write_bytes(line_of() + line_of(id="review-2")[:-1] + bytes(99))
    assert [label.sentence for label in labels_in(file)] == ["猫", "猫"]


def test_the_page_and_a_search_both_take_the_later_line_of_one_id(tmp_path):
    (file := tmp_path / "l.jsonl").write_bytes(line_of() + line_of(span_s=[1, 2]))
    (read,) = read_labels(str(file), BadRecords())
    assert read.span_s == store_at(file).labels()["review-1"].span_s == (1, 2)


def test_marking_again_keeps_a_users_own_keys(tmp_path):
    own = verdict("right")
    (file := tmp_path / "l.jsonl").write_bytes(line_of(id=own.id, case=17, group="night"))
    store_at(file).put(own)
    saved = json.loads(file.read_text())
    assert (saved["case"], saved["group"], saved["span_s"]) == (17, "night", [10, 14])


def test_reviewers_who_share_a_file_on_s3_lose_nothing(s3):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda n: store_at(f"{s3}/l.jsonl").put(verdict(start_s=n)), range(6)))
    assert sorted(label.span_s[0] for label in labels_in(f"{s3}/l.jsonl")) == list(range(6))
