"""Several jobs fill one index. Plans, rows and the catalogue are real; the answers are made up."""

import os
import shutil
from itertools import count

from hypothesis import example, given, settings
from hypothesis import strategies as st

from grounding.choices import Preset
from grounding.index.catalogue import CatalogueVideo, catalogue_of
from grounding.index.cataloguing import CatalogueWriter, Listing
from grounding.jobs.cataloguing import follow_plan
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import make_spec
from grounding.query.models import stored_index
from grounding.results.schema import finished_rows
from grounding.results.writer import OutputWriter
from grounding.video.content import content_hash
from tests.index.test_catalogue import FACTS, tracks_of

DATES = count(1)


def put(folder, data, name="0001.mp4"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(data)
    os.utime(folder / name, (next(DATES),) * 2)


def hash_of(path):
    with open(path, "rb") as file:
        return content_hash(file)


class WriterWithoutEntries(CatalogueWriter):
    def remade_record(self, name):
        hashes = name.content_hash, name.content_hash
        return CatalogueVideo(name.address, name.id, *hashes, self._index.sampling, FACTS)


def fill(top, source, output=None, **options):
    """As `grounding index` does, or as `run --index` does if it is given an output."""
    options |= {"output": str(top / output), "sentences": "a"} if output else {"index_only": True}
    spec = make_spec(None, sources=str(top / source), index=str(top / "index"), **options)
    planner = Planner(spec)
    spec, plan = planner.spec, planner.plan()
    index = stored_index(spec.model, spec.index, spec.preset)
    kind = CatalogueWriter if spec.model else WriterWithoutEntries
    follow_plan(catalogue := kind(index, is_the_goal=spec.index_only), plan)
    writer = OutputWriter(planner.folder, lambda: None, "model")
    job = {"format_version": 1, "model_hash": "model", "spec": spec.model_dump(mode="json")}
    writer.recover()
    writer.start(job | {"queries": [query.record() for query in plan.queries]})
    writer.drop({row["video_id"] for row in plan.pruned})
    writer.parts.edit(plan.edits)
    writer.expect_again(plan.redone)
    for video in plan.todo:
        if (content := hash_of(video.address)) != catalogue.listed_hash(video):
            item = CatalogueVideo(video.address, video.id, content, content, index.sampling, FACTS)
            catalogue.add(Listing(item, tracks_of(item)))
        writer.add(finished_rows(video, content, FACTS, [], threshold=0, only_found=False))
    catalogue.commit()
    writer.commit()
    catalogue.finish(prune=spec.prune)
    return spec.preset, len(plan.todo)


def places(top):
    """By id, its content and its paths."""
    (catalogue := catalogue_of(stored_index(None, str(top / "index")))).refresh()
    found = catalogue.places_by_id()
    assert all(len({video.content_hash for video in own}) == 1 for own in found.values())
    return {name: (own[0].content_hash, {v.address for v in own}) for name, own in found.items()}


def folders(top):
    return {name: {p.split("/")[-2] for p in paths} for name, (_, paths) in places(top).items()}


CAMERA = st.sampled_from(["cam1", "cam2", "cam3"])
STEP = st.tuples(
    CAMERA,
    st.sampled_from([b"1", b"2", b"3", b"4", "move", "copy", "prune", "again"]),
    CAMERA,
    st.sampled_from([None, None, "out1", "out2"]),
)


@settings(max_examples=20)
@given(st.lists(STEP, min_size=3, max_size=7))
@example([("cam1", b"1", "", "out1"), ("cam2", b"2", "", "out2"), ("cam1", "again", "", None)])
@example([("cam1", b"1", "", None), ("cam1", "prune", "", None), ("cam2", b"2", "", None)])
@example([("cam1", b"1", "", None), ("cam1", "copy", "cam2", None), ("cam1", b"2", "", None)])
@example([("cam1", b"1", "", None), ("cam2", b"2", "", "out1"), ("cam1", "copy", "cam2", None)])
@example([("cam1", b"1", "", None), ("cam2", b"2", "", "out1"), ("cam2", "move", "cam1", "out1")])
def test_an_id_never_changes_its_meaning_and_every_path_is_listed(tmp_path_factory, steps):
    top, meant = tmp_path_factory.mktemp("archive"), {}
    for camera, action, other, output in steps:
        file = top / camera / "0001.mp4"
        if isinstance(action, bytes):
            put(top / camera, action)
        elif not file.exists():
            continue
        elif action == "prune":
            file.unlink()
            put(top / camera, camera.encode(), "other.mp4")
        elif action != "again" and other != camera:
            put(top / other, file.read_bytes())
            if action == "move":
                file.unlink()
            camera = other
        before = places(top)
        fill(top, camera, output, prune=action == "prune")
        now = places(top)
        for name, (content, paths) in now.items():
            if name in meant:  # the same footage, or what has been written over it
                assert content == meant[name][0] or paths <= meant[name][1]
        meant |= now
        at = {path: (name, content) for name, (content, paths) in now.items() for path in paths}
        for path in (top / camera).iterdir():
            assert at[str(path)][1] == hash_of(path)
        for name, (content, paths) in before.items():  # nor does a video's id change
            assert all(at[p][0] == name for p in paths & at.keys() if at[p][1] == content)


def test_an_archive_that_moves_keeps_its_ids_and_is_listed_once_whichever_job_finds_it(tmp_path):
    put(tmp_path / "cam1", b"1")
    put(tmp_path / "cam2", b"2")
    fill(tmp_path, "cam1", "out1")
    fill(tmp_path, "cam2", "out2")
    for old, new, output in (("cam2", "a", "out2"), ("a", "b", None), ("b", "cam2", "out2")):
        (tmp_path / old).rename(tmp_path / new)
        fill(tmp_path, new, output)
        assert folders(tmp_path) == {"0001.mp4": {"cam1"}, "cam2/0001.mp4": {new}}


def test_a_copy_shares_its_id_until_it_is_deleted(tmp_path):
    put(tmp_path / "cam1", b"1")
    shutil.copytree(tmp_path / "cam1", tmp_path / "cam2")
    assert [fill(tmp_path, name)[1] for name in ("cam1", "cam2")] == [1, 0]
    assert folders(tmp_path) == {"0001.mp4": {"cam1", "cam2"}}
    shutil.rmtree(tmp_path / "cam2")
    fill(tmp_path, "cam1")
    assert folders(tmp_path) == {"0001.mp4": {"cam1"}}


def test_indexing_goes_on_with_the_last_preset_unless_one_is_given(tmp_path):
    put(tmp_path / "cam1", b"1")
    assert fill(tmp_path, "cam1", "out", preset="accurate") == (Preset.ACCURATE, 1)
    assert fill(tmp_path, "cam1")[0] is Preset.ACCURATE
    assert fill(tmp_path, "cam1", preset="fast") == (Preset.FAST, 1)
    assert fill(tmp_path, "cam1") == (Preset.FAST, 0)
    assert fill(tmp_path, "cam1", preset="balanced") == (Preset.BALANCED, 1)
    assert fill(tmp_path, "cam1") == (Preset.BALANCED, 0)
