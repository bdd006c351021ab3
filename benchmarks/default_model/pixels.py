"""Videos made from the sets' own, which both models see whole: tiled, inset, frozen, lettered."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from benchmarks.default_model.cases import FOLDS, ActionClip, Case, Video
from benchmarks.default_model.sets import Sets

Frames = Sequence[NDArray[np.uint8]]
_FPS = 30  # of the action clips
_CLIP = np.array([320, 240])
_INSET_SCALES = (0.55, 0.95)  # of a clip, in a picture that is twice as wide and high
_CROWD_HEIGHT_PX = 60  # of a person half way up the crowded camera's picture
_TILED, _FROZEN, _LETTERED = 300, 60, 120
_TRAVEL = ("walk", "run", "climb_stairs", "jump")
_SIGNS = """Horse Yard, Boat Dock, Train Side, Tractor Shed, Dog Run, Piano Room, Smoke Area,
    Crane 2, Tent Store, Cow Barn, Flood Gate, Ladder Bay, Helicopter Pad, Deer Park,
    Forklift Lane""".replace("\n   ", "").split(", ")


def made_cases(sets: Sets, folder: Path, rng: Generator) -> Iterator[Case]:
    """Writes the videos that `folder` lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(_TILED):
        left = sets.clips[rng.integers(len(sets.clips))]
        others = [clip for clip in sets.clips if _differ(sets, left, clip)]
        right = others[rng.integers(len(others))]
        video = _made(folder / f"tiled-{number}.mp4", left.video, partial(_tiled, left, right))
        width = _frames(left.video, 1)[0].shape[1]
        for clip, shift in ((left, 0), (right, width)):
            keys = clip.keys + np.array([0, shift, 0, shift, 0])
            for sentence in (sets.wording[clip.action], clip.sentence):
                yield Case("tiled", video, sentence, True, clip.action, keys, is_only_one=True)
    moving = [clip for clip in sets.clips if clip.action in _TRAVEL]
    for number in rng.permutation(len(moving))[:_FROZEN]:
        clip = moving[number]
        video = _made(folder / f"frozen-{number}.mp4", clip.video, partial(_frozen, clip.video))
        for sentence in (sets.wording[clip.action], "a moving person"):
            yield Case("frozen", video, sentence, False, clip.action)
        yield Case("frozen", clip.video, "a moving person", True, clip.action, clip.keys)
    scenes = sets.named("street", "room")
    for number in range(_LETTERED):
        scene, sign = scenes[rng.integers(len(scenes))], _SIGNS[number % len(_SIGNS)]
        draw = partial(_lettered, scene, sign, rng.spawn(1)[0], is_empty=number % 2 == 0)
        video = _made(folder / f"lettered-{number}.mp4", scene, draw)
        yield Case("lettered", video, f"a {sign.split()[0].lower()}", False)


def inset_clips(sets: Sets, folder: Path, rng: Generator) -> Iterator[ActionClip]:
    """Every clip again, small, in a picture of something else. Two share a video."""
    for fold in range(FOLDS):
        clips = [clip for clip in sets.clips if clip.video.fold == fold]
        scenes = [v for v in sets.named("street", "room", "web") if v.fold == fold]
        for pair in rng.permutation(len(clips))[: len(clips) // 2 * 2].reshape(-1, 2):
            scales = rng.uniform(*_INSET_SCALES, 2)
            corners = (rng.random((2, 2)) * (1 - scales[:, None]) + [[0, 0.5], [1, 0.5]]) * _CLIP
            insets = list(zip((clips[n] for n in pair), scales, corners.astype(int), strict=True))
            draw = partial(_inset, scenes[rng.integers(len(scenes))], insets)
            video = _made(folder / f"inset-{fold}-{pair[0]}.mp4", clips[0].video, draw)
            yield from (_moved(clip, video, scale, corner) for clip, scale, corner in insets)


def crowded_clips(
    sets: Sets, clips: Sequence[ActionClip], folder: Path, rng: Generator
) -> Iterator[ActionClip]:
    """Each clip in the crowded camera's picture, with its person as small as the people there."""
    folder.mkdir(parents=True, exist_ok=True)
    for clip in clips:
        scale = min(_CROWD_HEIGHT_PX / np.median(clip.keys[:, 4] - clip.keys[:, 2]), 1)
        corner = (rng.random(2) * (2 - scale) * _CLIP).astype(int)
        draw = partial(_inset, sets.videos["mall.mp4"], [(clip, scale, corner)])
        video = _made(folder / clip.video.path.name, clip.video, draw)
        yield _moved(clip, video, scale, corner)


def _moved(clip: ActionClip, video: Video, scale: float, corner: NDArray[np.int64]) -> ActionClip:
    return replace(clip, video=video, keys=clip.keys * [1, *[scale] * 4] + [0, *corner, *corner])


def _differ(sets: Sets, a: ActionClip, b: ActionClip) -> bool:
    is_clear = a.action in sets.excludes[b.action] and b.action in sets.excludes[a.action]
    return is_clear and a.video.fold == b.video.fold


def _made(path: Path, source: Video, draw: Callable[[], Frames]) -> Video:
    if not path.exists():
        frames, unfinished = draw(), path.with_suffix(".part")
        with av.open(unfinished, "w", "mp4") as container:
            stream = container.add_stream("libx264", _FPS, {"crf": "20", "preset": "veryfast"})
            stream.height, stream.width = (side // 2 * 2 for side in frames[0].shape[:2])
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())
        unfinished.rename(path)
    return Video(path, source.source, source.fold)


def _frames(video: Video, most: int = 2 * _FPS) -> Frames:
    with av.open(video.path) as container:
        frames = zip(container.decode(video=0), range(most), strict=False)
        return [frame.to_ndarray(format="rgb24") for frame, _ in frames]


def _tiled(left: ActionClip, right: ActionClip) -> Frames:
    return [
        np.hstack(pair) for pair in zip(_frames(left.video), _frames(right.video), strict=False)
    ]


def _inset(scene: Video, insets: Sequence[tuple[ActionClip, float, NDArray[np.int64]]]) -> Frames:
    background, frames = Image.fromarray(_frames(scene, 1)[0]).resize(tuple(2 * _CLIP)), []
    for pictures in zip(*(_frames(clip.video) for clip, _, _ in insets), strict=False):
        for pixels, (_, scale, corner) in zip(pictures, insets, strict=True):
            small = Image.fromarray(pixels).resize(tuple((scale * _CLIP).astype(int)))
            background.paste(small, tuple(corner))
        frames.append(np.array(background))
    return frames


def _frozen(video: Video) -> Frames:
    frames = _frames(video)
    return [frames[len(frames) // 2]] * len(frames)


def _lettered(scene: Video, sign: str, rng: Generator, *, is_empty: bool) -> Frames:
    """A camera's name and clock, over a scene or over nothing."""
    pixels = _frames(scene, 1)[0]
    if is_empty:
        pixels = rng.normal(rng.uniform(10, 180), 4, pixels.shape).clip(0, 255).astype(np.uint8)
    picture = Image.fromarray(pixels)
    font = ImageFont.load_default(picture.height / rng.uniform(12, 24))
    write = partial(ImageDraw.Draw(picture).text, font=font, stroke_width=1, stroke_fill="black")
    corners = [("la", 0.02, 0.02), ("ra", 0.98, 0.02), ("ld", 0.02, 0.98), ("rd", 0.98, 0.98)]
    clock = f"{rng.integers(1, 29):02}/03/2021 {rng.integers(24):02}:{rng.integers(60):02}"
    for text, corner in zip((sign, clock), rng.permutation(4), strict=False):
        anchor, x, y = corners[corner]
        write((x * picture.width, y * picture.height), text, "white", anchor=anchor)
    return [np.asarray(picture)] * _FPS
