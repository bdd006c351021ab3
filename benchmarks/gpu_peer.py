"""The plain script for a GPU node: PyAV workers, and transformers' OWL-ViT in FP16 at 768 x 768.

    python -m benchmarks.gpu_peer FOLDER SENTENCE

It takes each frame's best box at 5 frames a second, and prints the seconds of video that it gets
through in a second, from its first batch on.
"""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path

import av
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from transformers import OwlViTForObjectDetection, OwlViTProcessor

from grounding.extractors.owlvit.identity import DETECTOR

_FPS = 5


class Frames(IterableDataset[torch.Tensor]):
    def __init__(self, folder: Path) -> None:
        self._videos = sorted(folder.iterdir())

    def __iter__(self) -> Iterator[torch.Tensor]:
        worker = get_worker_info()
        for video in self._videos[worker.id :: worker.num_workers]:
            with av.open(video) as file:
                step = round(file.streams.video[0].average_rate / _FPS)
                for number, frame in enumerate(file.decode(video=0)):
                    if number % step == 0:
                        yield torch.from_numpy(
                            frame.to_ndarray(width=768, height=768, format="rgb24")
                        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sentence")
    given = parser.parse_args()
    device, kind, batch = (
        ("cuda", torch.half, 32) if torch.cuda.is_available() else ("cpu", torch.float, 1)
    )
    source = {"pretrained_model_name_or_path": DETECTOR.name, "revision": DETECTOR.revision}
    model = OwlViTForObjectDetection.from_pretrained(**source).to(device, kind)
    processor = OwlViTProcessor.from_pretrained(**source)
    text = processor(text=[given.sentence], return_tensors="pt").to(device)
    mean, std = (
        255 * torch.tensor(values, device=device)
        for values in (processor.image_processor.image_mean, processor.image_processor.image_std)
    )
    workers = max((os.cpu_count() or 1) - 1, 1)
    best, started = [], 0.0
    with torch.inference_mode():
        for frames in DataLoader(Frames(given.folder), batch, num_workers=workers):
            pixels = ((frames.to(device) - mean) / std).permute(0, 3, 1, 2).to(kind)
            found = model(
                pixel_values=pixels, **{n: v.repeat(len(frames), 1) for n, v in text.items()}
            )
            best.append(found.pred_boxes[range(len(frames)), found.logits[..., 0].argmax(1)].cpu())
            started = started or time.perf_counter()
    print(sum(map(len, best[1:])) / _FPS / (time.perf_counter() - started))


if __name__ == "__main__":
    main()
