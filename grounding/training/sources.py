"""The scenes that a config names, simulated or labelled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from grounding.choices import Preset
from grounding.errors import InputError
from grounding.index.store import IndexEntry
from grounding.io.storage import Location
from grounding.regions import Regions
from grounding.stgrn.evidence.encoding import TextEncoders
from grounding.training.config import Simulated, TrainingConfig
from grounding.training.simulator.noise import DetectorNoise
from grounding.training.simulator.scenes import SimulatedScenes
from grounding.video.finding import find_videos
from grounding.video.samples import CLIPS, sample_clip


@dataclass(frozen=True, slots=True)
class RegionProvider:
    """The batch pipeline and the text encoders, as training uses them."""

    index: Callable[[Sequence[Location], str, Preset, int | None], dict[Location, IndexEntry | str]]
    encoders: Callable[[], TextEncoders]

    def regions_of(
        self, videos: Sequence[Location], config: TrainingConfig, preset: Preset | None = None
    ) -> dict[Location, IndexEntry | str]:
        return self.index(
            videos, config.index_folder, preset or config.regions.preset, config.model.stride
        )


def simulator(
    config: TrainingConfig, settings: Simulated, provider: RegionProvider
) -> Callable[..., SimulatedScenes]:
    clips = [video.location for video in find_videos(settings.clips).videos]
    found = provider.regions_of(
        clips or [Location.parse(sample_clip(name)) for name in CLIPS], config
    )
    regions = []
    for clip, stored in found.items():
        if isinstance(stored, str):
            raise InputError(f"cannot measure the detector on {clip}: {stored}.")
        regions += list[Regions](stored.chunks())
    noise, count = DetectorNoise.measure(regions), regions[0].shape[1]
    return partial(
        SimulatedScenes, noise, regions=count, sentences=config.schedule.sentences_per_scene
    )
