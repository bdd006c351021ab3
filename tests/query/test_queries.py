import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.jobs.spec import make_spec
from grounding.query.queries import read_queries

ROWS = [
    {"id": "1", "sentence": "a café, crowded", "video": None, "start_s": 1.5, "end_s": 90.0},
    {"id": "2", "sentence": "a red car", "video": "b.mp4", "start_s": None, "end_s": None},
]
COMMAS = 'id,sentence,video,start_s,end_s\n1,"a café, crowded",,1.5,90\n2,a red car,b.mp4,,\n'
SEMICOLONS = "My queries\r\n\r\n ID ;Sentence;Video;Start (s);END_S\r\n"
SEMICOLONS += "1;a café, crowded;;1,5;00:01:30\r\n;;;;\r\n2;a red car;b.mp4\r\n"


def read(folder, name, data):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return [query.record() for query in read_queries([], str(folder / name))]


def parquet():
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([row | {"id": int(row["id"])} for row in ROWS]), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("q.csv", COMMAS),
        ("q.csv", COMMAS.encode("utf-8-sig")),
        ("q.CSV", SEMICOLONS.encode("cp1252")),
        ("q.tsv", SEMICOLONS.replace(";", "\t").encode("utf-16")),
        ("q.json", json.dumps(ROWS)),
        ("q.jsonl", "\n\n".join(map(json.dumps, ROWS))),
        ("q.parquet", parquet()),
    ],
    ids=range(7),
)
def test_a_query_file_is_read_however_it_was_saved(tmp_path, name, data):
    assert read(tmp_path, name, data) == ROWS


def test_indented_json_under_the_name_of_json_lines_is_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="one whole record on each line"):
        read(tmp_path, "q.jsonl", json.dumps(ROWS, indent=2))


@given(
    st.lists(
        st.text('ab ,;"\té', max_size=9).map(lambda text: f"a {text} cat"),
        min_size=1,
        max_size=4,
        unique=True,
    ),
    st.sampled_from(",;\t"),
)
def test_what_a_spreadsheet_writes_comes_back(tmp_path_factory, sentences, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("id", "sentence"), *enumerate(sentences)])
    assert [
        row["sentence"] for row in read(tmp_path_factory.mktemp("q"), "q.csv", text.getvalue())
    ] == sentences


def test_default_ids_depend_on_the_query_alone(tmp_path):
    cat, dog = read(tmp_path, "q.txt", "a cat\n\na dog\na cat\n")
    assert read(tmp_path, "q.csv", "sentence\na dog\n") == [dog]
    assert cat["id"] != dog["id"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("id,txt\n1,a cat", r'no "sentence" column \(found: id, txt\)'),
        ("id,sentence\n1,a cat\n1,a dog", 'line 3 repeats the id "1" of q.csv line 2'),
        ("id,sentence\n1,a cat, black", "line 2 has 3 cells"),
        ('id,sentence\n1,"a cat\n2,a dog', "quotation mark.*line 2"),
        ("id,sentence\n1,", "line 2 has no sentence"),
        ("sentence,start_s\na cat,soon", 'line 2: start_s "soon" is not a time'),
        ("sentence;start_s\na cat;1,500", "could be 1.500 or 1500"),
        ("sentence,start_s,end_s\na cat,5,2", "must come after"),
        ("sentence,start\na cat,5", 'Rename it to "start_s"'),
        ("sentence\n" + "x" * 1001, "the limit is 1,000"),
        ("sentence\n", "holds no queries"),
    ],
    ids=range(11),
)
def test_a_bad_query_file_is_refused_with_the_place(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "q.csv", data)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("treshold: 0.4", '"treshold" is not a known key. Did you mean "threshold"'),
        ("pools: {model: {maks: 2}}", '"pools.model.maks" is not a known key'),
        ("pools: {model: {min: 3, max: 2}}", "below its min"),
        ("top_k: 0", "top_k is 0"),
        ("preset: quick", "'fast', 'balanced' or 'accurate'"),
        ("output: again", 'line 3 .*"output" is given twice'),
        ("format_version: 2", "Upgrade"),
    ],
)
def test_a_bad_spec_is_refused_with_the_key(tmp_path, line, cause):
    (tmp_path / "job.yaml").write_text(f"sources: v\noutput: o\n{line}\n")
    with pytest.raises(InputError, match=cause):
        make_spec(str(tmp_path / "job.yaml"))


def test_flags_override_the_spec(tmp_path):
    (tmp_path / "job.yaml").write_text(
        "sources: v\noutput: o\nqueries: q.txt\ntop_k: 3\nkeep: found\n"
    )
    spec = make_spec(str(tmp_path / "job.yaml"), top_k="all", keep=None, sentences=["a cat"])
    assert (spec.top_k, spec.keep, spec.queries, len(spec.sentences)) == ("all", "found", None, 1)


def one(folder, name, data):
    (row,) = read(folder, name, data)
    return row


@pytest.mark.parametrize(
    "header",
    [
        "sentence,video_path,startTime,endTime",
        "Sentence,Video Path,Start time (s),End time (s)",
        "Query,File name,Start [sec],Stop (seconds)",
        "queryText,VIDEOPATH,STARTTIME,ENDTIME",
        "sentence,videoId,From (hh:mm:ss),To (hh:mm:ss)",
        "sentence,clip_path,time_start,t_end",
        "sentence,path,start time in seconds,endS",
    ],
)
def test_a_columns_other_names_are_taken(tmp_path, caplog, header):
    values = ["a cat", "b.mp4", "5", "0:09"]
    wanted = one(tmp_path, "q.csv", "sentence,video,start_s,end_s\na cat,b.mp4,5,9")
    assert one(tmp_path, "q.csv", f"{header}\n{','.join(values)}") == wanted
    record = dict(zip(header.split(","), values, strict=True))
    assert one(tmp_path, "q.json", json.dumps(record)) == wanted
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("start_ms,x", '"start_ms", which is in another unit'),
        ("x,End time (ms)", "another unit"),
        ("startFrame,x", "another unit"),
        ("frame_start,x", "another unit"),
        ("Start (hh:mm),x", "another unit"),
        ("x,To", "could be in seconds, in frames"),
        ("startTime,begin_s", 'two columns for "start_s": "startTime" and "begin_s"'),
        ("video_path,filename", 'two columns for "video"'),
    ],
)
def test_a_column_of_unclear_meaning_is_refused(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "q.csv", f"sentence,{columns}\na cat,1,2")


def test_every_unused_column_is_named_once(tmp_path, caplog):
    header = ",sentence,video,file,start_s,start_frame,stops,vidoe,Notes"
    rows = read(tmp_path, "q.csv", f"{header}\n0,a cat,a.mp4,x,1,25,3,y\n1,a dog,b.mp4,x,2,50,3,y")
    assert [(r["video"], r["start_s"], r["end_s"]) for r in rows] == [
        ("a.mp4", 1, None),
        ("b.mp4", 2, None),
    ]
    (message,) = caplog.messages
    for name in ("column 1", "file", "start_frame", "stops", "vidoe", "Notes"):
        assert message.count(f'"{name}"') == 1
    assert 'did you mean "video"' in message


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ({"sentence": "a red car", "tags": ["night", "rain"]}, [("a red car", None)]),
        ({"Sentence": "a red car", "items": [{"x": 1}]}, [("a red car", None)]),
        ({"query": "a red car", "tags": ["night"]}, [("a red car", None)]),
        ({"sentence": "a red car", "tags": []}, [("a red car", None)]),
        ({"title": "Mine", "queries": ["a cat", "a dog"]}, [("a cat", None), ("a dog", None)]),
        ({"title": "Mine", "x": [{"sentence": "a cat"}]}, [("a cat", None)]),
        ({"animals": ["a cat"]}, [("a cat", None)]),
        (
            {"video": "a.mp4", "sentences": ["a cat", {"sentence": "a dog", "file": "b.mp4"}]},
            [("a cat", "a.mp4"), ("a dog", "b.mp4")],
        ),
    ],
)
def test_a_json_record_is_told_from_a_named_list(tmp_path, value, wanted):
    rows = read(tmp_path, "q.json", json.dumps(value))
    assert [(row["sentence"], row["video"]) for row in rows] == wanted


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("q.json", '{"txt": "a car", "tags": ["night"]}', 'no "sentence" column'),
        ("q.json", '{"sentence": "a cat", "sentence": "a dog"}', "given twice"),
        ("q.json", "[" * 100_000, "nested too deeply"),
        ("q.jsonl", '{"a":' * 100_000, "line 1 .*nested too deeply"),
        ("q.json", "[" * 400 + "]" * 400, "must be an object"),
        ("q.jsonl", json.dumps({"sentence": ["x" * 99] * 9999}), "must be text"),
        ("q.csv", "sentence,start_s\na cat," + "9" * 9999, "is not a time"),
        ("q.csv", "id,sentence\n" + f"{'x' * 9999},a cat\n" * 2, "repeats the id"),
    ],
    ids=range(8),
)
def test_a_huge_or_odd_value_gives_a_short_error(tmp_path, name, data, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(tmp_path, name, data)
    assert len(str(error.value)) < 400


@given(
    st.dictionaries(
        st.sampled_from(["tags", "queries", "data", "notes", ""]),
        st.recursive(
            st.none() | st.floats() | st.text(max_size=3),
            lambda inner: st.lists(inner) | st.dictionaries(st.just("sentence"), inner),
            max_leaves=5,
        ),
    )
)
def test_a_record_is_one_query_whatever_else_it_holds(tmp_path_factory, others):
    data = json.dumps(others | {"sentence": "a red car"})
    assert one(tmp_path_factory.mktemp("q"), "q.json", data)["sentence"] == "a red car"


@pytest.mark.parametrize("typed", ["1,200.5", "1.200,5", "1 200,5", "1\u202f200.5", "20:00.500"])
def test_a_mark_between_thousands_is_passed_over(tmp_path, typed):
    assert one(tmp_path, "q.csv", f"sentence;end_s\na cat;{typed}")["end_s"] == 1200.5
