"""The script that a user would write instead: decord, and transformers' OWL-ViT at its own size.

    python -m benchmarks.peer FOLDER --queries FILE.jsonl -o OUT

Each frame's answer is the best box for the whole sentence, and the span is the run of frames around
the best one that score over half as much. OUT/tubes has the columns that scoring needs.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import decord
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from transformers import OwlViTForObjectDetection, OwlViTProcessor
from transformers.image_transforms import center_to_corners_format

_MODEL = "google/owlvit-base-patch32"
_REVISION = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
_BATCH = 8
_FOUND = 0.1  # the threshold in transformers' own examples


@torch.inference_mode()
def _search(model: Any, processor: Any, video: Path, sentences: list[str], fps: float) -> list[Any]:
    tokens = processor.tokenizer(sentences, padding=True, truncation=True, return_tensors="pt")
    texts = model.owlvit.text_projection(model.owlvit.text_model(**tokens).pooler_output)
    reader = decord.VideoReader(str(video))
    rate = reader.get_avg_fps()
    numbers = np.arange(0, len(reader), rate / fps).astype(int)
    scores, boxes = [], []
    for first in range(0, len(numbers), _BATCH):
        frames = reader.get_batch(numbers[first : first + _BATCH]).asnumpy()
        pixels = processor.image_processor(list(frames), return_tensors="pt").pixel_values
        grid = model.image_embedder(pixels)[0]
        features = grid.flatten(1, 2)
        logits = model.class_predictor(features, texts.expand(len(frames), -1, -1))[0]
        best = logits.sigmoid().max(1)  # [frames, sentences]
        corners = center_to_corners_format(model.box_predictor(features, grid))
        size_px = torch.tensor(frames.shape[2:0:-1]).repeat(2)
        boxes.append(corners.gather(1, best.indices[..., None].expand(-1, -1, 4)) * size_px)
        scores.append(best.values)
    by_sentence = zip(torch.cat(scores).T, torch.cat(boxes).transpose(0, 1), strict=True)
    edges_s = np.append(numbers, len(reader)) / rate
    return [_tube(score.numpy(), box.numpy(), edges_s) for score, box in by_sentence]


def _tube(scores: Any, boxes: Any, edges_s: Any) -> dict[str, Any]:
    peak = int(scores.argmax())
    low = np.flatnonzero(scores <= scores[peak] / 2)
    first, end = low[low < peak].max(initial=-1) + 1, low[low > peak].min(initial=len(scores))
    return {
        "rank": 1,
        "score": float(scores[peak]),
        "found": bool(scores[peak] > _FOUND),
        "start_s": edges_s[first],
        "end_s": edges_s[end],
        "boxes": [
            {"time_s": edges_s[n], **dict(zip(("x1", "y1", "x2", "y2"), boxes[n], strict=True))}
            for n in range(first, end)
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--fps", type=float, default=5)
    given = parser.parse_args()
    queries = [json.loads(line) for line in given.queries.read_text().splitlines()]
    model = OwlViTForObjectDetection.from_pretrained(_MODEL, revision=_REVISION)
    processor = OwlViTProcessor.from_pretrained(_MODEL, revision=_REVISION)
    rows = []
    for video in sorted(given.folder.iterdir()):
        if asked := [query for query in queries if query.get("video", video.name) == video.name]:
            tubes = _search(model, processor, video, [q["sentence"] for q in asked], given.fps)
            rows += [
                {"video_id": video.name, "query_id": query["id"], **tube}
                for query, tube in zip(asked, tubes, strict=True)
            ]
    (given.output / "tubes").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows), given.output / "tubes" / "all.parquet")


if __name__ == "__main__":
    main()
