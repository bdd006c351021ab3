import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.results.folder import OutputFolder
from grounding.results.writer import OutputWriter
from tests.builders import rows_of, write_output

NAMES = list("abcde")


class Crash(Exception):
    pass


class Doomed(OutputWriter):
    writes_left = 0

    def write_file(self, name, data):
        self.writes_left -= 1
        if self.writes_left < 0:
            raise Crash
        super().write_file(name, data)


def attempt(folder, writes, redo):
    writer = Doomed(folder, lambda: None, "model")
    writer.writes_left = writes
    writer.start({"format_version": 1})
    writer.clean_up(redo)
    for number, name in enumerate(
        sorted(set(NAMES) - set(folder.videos()["video_id"].to_pylist()))
    ):
        writer.add(rows_of(name))
        if number % 2:
            writer.commit()
    writer.commit()


def crash_and_resume(place, attempts):
    folder = OutputFolder(place)
    for writes, redo in attempts:
        try:
            attempt(folder, writes, redo)
        except Crash:
            assert sorted(folder.tubes()["video_id"].to_pylist()) == sorted(
                folder.videos()["video_id"].to_pylist()
            )
    attempt(folder, 99, set())
    for kind in ("tubes", "videos"):
        assert (
            sorted(
                pq.read_table(f"{place.path}/{kind}", filesystem=place.filesystem)[
                    "video_id"
                ].to_pylist()
            )
            == NAMES
        )


@given(st.lists(st.tuples(st.integers(0, 10), st.sets(st.sampled_from(NAMES))), max_size=4))
def test_a_crash_at_any_write_leaves_each_video_once(tmp_path_factory, attempts):
    crash_and_resume(Location.parse(tmp_path_factory.mktemp("out")), attempts)


def test_the_commit_order_holds_on_object_storage(s3):
    crash_and_resume(Location.parse(f"{s3}/crashes"), [(6, set()), (4, {"a"}), (7, set())])


def test_an_empty_output_has_its_columns_and_an_empty_range_a_row(tmp_path):
    assert "boxes" in pq.read_table(f"{write_output(tmp_path, [])}/tubes").column_names
    (row,) = rows_of("a", tubes=[]).tubes.to_pylist()
    assert (row["rank"], row["found"], row["start_s"], row["boxes"]) == (1, False, None, [])


def test_a_newer_output_is_refused(tmp_path):
    (tmp_path / "job.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        OutputFolder.of_job(str(tmp_path))
