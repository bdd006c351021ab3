"""How well each preset tells one small person from a crowd.

    python -m benchmarks.small_people SETS [--clips 60] [-o FOLDER]

SETS is the default model's (docs/model.md). Action clips are shrunk until their people are as small
as the crowded camera's, and are set into its frames. Each is asked its own sentence.
"""

import argparse
import re
from pathlib import Path

import numpy as np

import grounding
from benchmarks.default_model.cases import ActionClip
from benchmarks.default_model.pixels import crowded_clips
from benchmarks.default_model.sets import Sets
from grounding.choices import Preset
from grounding.geometry import interpolate, iou

_DRESSED = re.compile(r"^(a )?\w+ in (a )?(red|blue|green|yellow|white|orange|pink|purple)\b.*")


def fits(clip: ActionClip, preset: Preset, index: Path) -> tuple[bool, bool]:
    """Is any hit for "a person" on the clip's person, and is its sentence's best hit?"""
    sentences = ["a person", clip.sentence]
    hits = grounding.ground(clip.video.path, sentences, preset=preset, index=index, top_k="all")

    def is_on_it(hit: dict) -> bool:
        boxes = np.array([[b[k] for k in ("time_s", "x1", "y1", "x2", "y2")] for b in hit["boxes"]])
        true = interpolate(boxes[:, 0], clip.keys[:, 0], clip.keys[:, 1:])
        return bool(iou(boxes[:, 1:], true).mean() > 0.5)

    anyone, own = ([h for h in hits.to_pylist() if h["sentence"] == text] for text in sentences)
    return any(map(is_on_it, anyone)), is_on_it(own[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="SETS")
    parser.add_argument("--clips", type=int, default=60)
    parser.add_argument("-o", "--output", type=Path, default=Path("out/small-people"))
    given = parser.parse_args()
    sets, rng = Sets(given.folder), np.random.default_rng(0)
    dressed = [clip for clip in sets.clips if _DRESSED.match(clip.sentence)]
    chosen = [dressed[number] for number in rng.permutation(len(dressed))[: given.clips]]
    clips = list(crowded_clips(sets, chosen, given.output, rng))
    for preset in (Preset.BALANCED, Preset.ACCURATE):
        boxed, picked = np.mean([fits(clip, preset, given.output / "index") for clip in clips], 0)
        print(f"{preset}: of {len(clips)}, {boxed:.0%} are found, and {picked:.0%} are picked")


if __name__ == "__main__":
    main()
