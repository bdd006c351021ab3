import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.planning.queries import read_queries
from grounding.planning.spec import make_spec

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
