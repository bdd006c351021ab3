"""The videos that labels name. A labelling tool leaves out their times or their size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grounding.errors import GroundingError, InputError
from grounding.geometry import Floats
from grounding.io.storage import Location
from grounding.video.names import spellings
from grounding.video.reader import VideoReader, read_display


@dataclass(frozen=True, slots=True)
class LabelledVideo:
    name: str
    place: Location  # it may be offline
    fps: float | None = None  # the mean
    known_size_px: tuple[int, int] | None = None

    def size_px(self) -> tuple[int, int]:
        if self.known_size_px:
            return self.known_size_px
        try:
            display = read_display(self.place)
            return display.width, display.height
        except (GroundingError, OSError) as error:
            raise InputError(f"its video is needed for the picture's size: {error}") from error

    def edges_s(self) -> Floats:
        """When each frame starts, and when the last one ends."""
        try:
            with self.place.open() as file, VideoReader(file, threads=0) as reader:
                starts_s = [shown.time_s for shown in reader.frames(skip=True)]
                return np.array([*starts_s, reader.duration_s])
        except (GroundingError, OSError) as error:
            raise InputError(f"its video is needed for the frames' times: {error}") from error


FindVideo = Callable[[str], LabelledVideo]


def in_folder(folder: Location) -> FindVideo:
    """A name may start with the folder's own, as it does when a tool serves the folder above."""

    def find(name: str) -> LabelledVideo:
        if "://" in name or name.startswith("/"):
            return LabelledVideo(name, Location.parse(name))
        parts = name.split("/")
        for count in range(len(parts) - 1, 0, -1):
            is_prefix = str(folder).endswith("/".join(["", *parts[:count]]))
            if is_prefix and not (folder / name).exists():
                name = "/".join(parts[count:])
                break
        if not name.isascii():
            name = next((form for form in spellings(name) if (folder / form).exists()), name)
        return LabelledVideo(name, folder / name)

    return find
