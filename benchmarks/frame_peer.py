"""The other script that a user would write: transformers' SigLIP 2 on a whole frame a second.

    python -m benchmarks.frame_peer FOLDER --queries FILE.jsonl -o OUT

A video's score is the mean logit of its better half of frames. Its span is the run around the best
frame that stays in the upper half of the logits' range, and its box is the whole picture.
OUT gets as much of a job's output as `grounding evaluate` reads.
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
from transformers import AutoModel, AutoProcessor

from grounding.extractors.siglip.identity import TOKENS, VIEW_MODEL
from grounding.results.schema import VIDEOS

_BATCH = 8
_FOUND_LOGIT = -7.5  # about 1% false alarms on photographs


def _embed(encode: Any, batches: Any) -> torch.Tensor:
    return torch.nn.functional.normalize(torch.cat([encode(**b).pooler_output for b in batches]))


def _tube(logits: Any, edges_s: Any, size_px: tuple[int, int]) -> dict[str, Any]:
    peak, logit = int(logits.argmax()), float(np.sort(logits)[len(logits) // 2 :].mean())
    low = np.flatnonzero(logits < (logits.max() + logits.min()) / 2)
    first, end = low[low < peak].max(initial=-1) + 1, low[low > peak].min(initial=len(logits))
    whole = {"x1": 0, "y1": 0, "x2": size_px[0], "y2": size_px[1]}
    return {
        "rank": 1,
        "score": 1 / (1 + np.exp(_FOUND_LOGIT - logit)),
        "found": logit > _FOUND_LOGIT,
        "start_s": edges_s[first],
        "end_s": edges_s[end],
        "boxes": [{"time_s": time_s, **whole} for time_s in edges_s[first:end]],
    }


def _write(rows: list[dict[str, Any]], output: Path) -> None:
    videos = [{"video_id": name} for name in sorted({row["video_id"] for row in rows})]
    tables = {"tubes": pa.Table.from_pylist(rows), "videos": pa.Table.from_pylist(videos, VIDEOS)}
    for kind, table in tables.items():
        (output / kind).mkdir(parents=True)
        pq.write_table(table, output / kind / "part-0.parquet")
    (output / "job.json").write_text(json.dumps({"format_version": 1}))


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True)
    given = parser.parse_args()
    queries = [json.loads(line) for line in given.queries.read_text().splitlines()]
    model, processor = (
        kind.from_pretrained(VIEW_MODEL.name, revision=VIEW_MODEL.revision)
        for kind in (AutoModel, AutoProcessor)
    )
    sentences = [query["sentence"].lower().rstrip(".") + "." for query in queries]
    options = {"padding": "max_length", "max_length": TOKENS, "truncation": True}
    texts = _embed(model.text_model, [processor(text=sentences, return_tensors="pt", **options)])
    rows = []
    for video in sorted(given.folder.iterdir()):
        reader = decord.VideoReader(str(video))
        numbers = np.arange(0, len(reader), reader.get_avg_fps()).astype(int)
        batches = (
            processor(images=list(reader.get_batch(part).asnumpy()), return_tensors="pt")
            for part in np.split(numbers, range(_BATCH, len(numbers), _BATCH))
        )
        logits = (
            texts @ _embed(model.vision_model, batches).T * model.logit_scale.exp()
            + model.logit_bias
        )
        edges_s, size_px = (
            np.append(numbers, len(reader)) / reader.get_avg_fps(),
            reader[0].shape[1::-1],
        )
        rows += [
            {
                "video_id": video.name,
                "query_id": query["id"],
                "sentence": query["sentence"],
                **_tube(row.numpy(), edges_s, size_px),
            }
            for query, row in zip(queries, logits, strict=True)
            if query.get("video", video.name) == video.name
        ]
    _write(rows, given.output)


if __name__ == "__main__":
    main()
