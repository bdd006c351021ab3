"""Getting videos' regions for training: from the index, after a job has filled in what it lacks."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from grounding.choices import TRAINING_FREE, EngineName, Preset
from grounding.errors import VideoError
from grounding.index.local import LocalIndexer
from grounding.index.store import IndexEntry
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.jobs.job import Job
from grounding.jobs.launch import JobDisplay
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import make_spec
from grounding.query.models import ChosenModel
from grounding.video.segments import SEGMENT_S


class JobIndexer:
    def __init__(
        self, model: ChosenModel, display: JobDisplay, *, address: str | None = None
    ) -> None:
        self._model, self._display, self._address = model, display, address

    def __call__(
        self, videos: Sequence[Location], folder: str, preset: Preset, stride: int | None
    ) -> dict[Location, IndexEntry | str]:
        """Each video's regions, or the reason that it has none."""
        model = replace(self._model, training_free=True, stride=stride)
        local = LocalIndexer(model.index(folder, preset), model.image_models_on_cpu, SEGMENT_S)

        def find(video: Location) -> IndexEntry | str | None:
            try:
                return local.stored_entry(video)
            except (OSError, VideoError) as error:
                return f"the file cannot be read ({getattr(error, 'strerror', None) or error})"

        found = dict(zip(videos, parallel_map(find, videos), strict=True))
        missing = [video for video, stored in found.items() if stored is None]
        errors = self._detect(missing, folder, preset, model) if missing else {}
        return {
            video: stored or find(video) or errors.get(str(video)) or "it could not be detected"
            for video, stored in found.items()
        }

    def _detect(
        self, videos: list[Location], folder: str, preset: Preset, model: ChosenModel
    ) -> dict[str, str]:
        with tempfile.TemporaryDirectory() as scratch, self._display() as show:
            spec = make_spec(
                None,
                sources=[str(video) for video in videos],
                index_only=True,
                output=str(Path(scratch, "job")),
                model=TRAINING_FREE,
                engine=EngineName.AUTO,
                preset=preset,
                index=folder,
                address=self._address,
            )
            planner = Planner(spec)
            Job(spec, planner, model, show).run()
            return {row["video"]: row["error"] for row in planner.folder.videos().to_pylist()}
