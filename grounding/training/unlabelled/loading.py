"""The scenes of a config's unlabelled videos."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

from grounding.errors import InputError
from grounding.index.store import IndexEntry
from grounding.io.storage import Location
from grounding.regions import Regions
from grounding.training.config import TrainingConfig, Unlabelled
from grounding.training.examples import Scene
from grounding.training.loop import TrainingData
from grounding.training.sources import RegionProvider
from grounding.training.unlabelled.describing import described_clips
from grounding.training.unlabelled.scenes import UnlabelledScenes
from grounding.video.finding import find_videos
from grounding.video.samples import CLIPS, sample_clip

Entries = list[tuple[IndexEntry, IndexEntry]]  # of each video: the student's and the teacher's
log = logging.getLogger(__name__)


def unlabelled_data(
    config: TrainingConfig, settings: Unlabelled, provider: RegionProvider
) -> TrainingData:
    """There are no relation labels, so the relation classifier stays as it was."""
    sources = [*settings.train, *(str(sample_clip(name)) for name in CLIPS)]
    train, validation = _videos(sources), _videos(settings.validation)
    entries, held_out = (_entries(v, config, settings, provider) for v in (train, validation))
    if {own.content_hash for own, _ in entries} & {own.content_hash for own, _ in held_out}:
        raise InputError(
            "a video of unlabelled.validation is also trained on, as one of unlabelled.train or a "
            "sample clip. Validate on other videos."
        )
    schedule = config.schedule
    scenes = _scenes(entries, config, settings, provider)(
        count=schedule.steps * schedule.scenes_per_batch,
        seed=4 * schedule.seed,
        false_share=schedule.false_share,
    )
    validated = held_out_scenes(config, settings, provider, seed=4 * schedule.seed + 2)
    return TrainingData(scenes, [], validated)


def held_out_scenes(
    config: TrainingConfig, settings: Unlabelled, provider: RegionProvider, *, seed: int
) -> list[Scene]:
    entries = _entries(_videos(settings.validation), config, settings, provider)
    make = _scenes(entries, config, settings, provider)
    return list(make(count=settings.validation_scenes, seed=seed, false_share=0))


def _videos(sources: Sequence[str]) -> list[Location]:
    return [video.location for video in find_videos(sources).videos]


def _entries(
    videos: list[Location], config: TrainingConfig, settings: Unlabelled, provider: RegionProvider
) -> Entries:
    own, other = (provider.regions_of(videos, config, p) for p in (None, settings.teacher))
    entries = []
    for video in videos:
        student, teacher = own[video], other[video]
        if isinstance(student, str) or isinstance(teacher, str):
            cause = student if isinstance(student, str) else teacher
            log.warning("%s is left out: %s", video, cause)
        else:
            entries.append((student, teacher))
    return entries


def _scenes(
    entries: Entries, config: TrainingConfig, settings: Unlabelled, provider: RegionProvider
) -> Callable[..., UnlabelledScenes]:
    videos = ((_whole(student), _whole(teacher)) for student, teacher in entries)
    is_taught = settings.answers == "teacher"
    return partial(
        UnlabelledScenes,
        *described_clips(videos, provider.encoders(), is_taught=is_taught),
        sentences=config.schedule.sentences_per_scene,
        joined=settings.joined,
        pasted=settings.pasted,
    )


def _whole(entry: IndexEntry) -> Regions:
    return Regions.join(list(entry.chunks()))
