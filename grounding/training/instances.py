"""For a training export: the other instances in the frames of some hits.

A job keeps only the best `top_k` of a sentence in a video. A detector that was trained on those
alone would learn that everyone else in a crowd is background. So each exported frame is asked
again for every exported sentence.
"""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np

from grounding.bundles.default import StepDisplay
from grounding.bundles.texts import load_text_encoders
from grounding.choices import EngineName, Preset
from grounding.errors import GroundingError
from grounding.extractors.extraction import extract_in_process
from grounding.geometry import Floats, iou
from grounding.index.catalogue import catalogue_of, entry_of
from grounding.index.entries import DamagedEntryError
from grounding.io.sorting import SortedOnDisk
from grounding.language.reading import read_sentence
from grounding.query.models import choose_model
from grounding.query.path import answer_in_process
from grounding.regions import Regions
from grounding.results.exports.values import HitsByVideo
from grounding.results.hits import Hit, with_tube
from grounding.results.locating import VideoLocator
from grounding.results.pictures import CORNERS
from grounding.results.verdicts import HitVerdicts
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.tubes.joining import SAME_OBJECT_IOU, TubeLimits
from grounding.video.reader import VideoReader
from grounding.video.sampling import Sampler

log = logging.getLogger(__name__)


def with_every_instance(
    hits: Iterable[Hit],
    spec: Mapping[str, Any],
    locator: VideoLocator,
    verdicts: HitVerdicts,
    display: StepDisplay,
) -> Iterator[Hit]:
    """The hits, and then the others, each cut down to the frames that those have."""
    given = SortedOnDisk((((n,), hit) for n, hit in enumerate(hits)), key_length=1)
    yield from given
    sentences = list(dict.fromkeys(hit["sentence"] for hit in given if hit["boxes"]))
    finder = cache(lambda: _Finder(sentences, spec, locator, display))
    missed, cause = 0, ""
    for video, own in HitsByVideo(given):
        try:
            others = list(finder().others(video, list(own)))
        except (GroundingError, DamagedEntryError, OSError) as error:
            missed, cause = missed + 1, cause or str(error)
            continue
        yield from (hit for hit in others if verdicts.on(hit) != "wrong")
    if missed:
        log.warning("the frames of %d videos may have instances with no box: %s", missed, cause)


class _Finder:
    def __init__(
        self,
        sentences: list[str],
        spec: Mapping[str, Any],
        locator: VideoLocator,
        display: StepDisplay,
    ) -> None:
        self._model = model = choose_model(spec.get("model"), EngineName.ONNX_CPU, display)
        self._sentences, self._locator, self._grounder = sentences, locator, model.grounder_on_cpu()
        readings = list(map(read_sentence, sentences))
        self._encoded = encode_sentences(readings, load_text_encoders(model.bundle))
        self._limits = TubeLimits(None, spec.get("threshold", TubeLimits().threshold))
        self._index = model.index(spec.get("index") or "", Preset(spec.get("preset", "balanced")))
        self._engines, self._indexed = cache(model.image_models_on_cpu), {}
        if spec.get("index"):
            (catalogue := catalogue_of(self._index)).refresh()
            self._indexed = {video.content_hash: video for video in catalogue.videos.values()}

    def others(self, video: Hit, hits: list[Hit]) -> Iterator[Hit]:
        boxed: dict[int, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
        for hit in hits:
            for box in hit["boxes"]:
                boxed[box["frame"]][hit["sentence"]].append([box[name] for name in CORNERS])

        def takes(sentence: str, box: dict[str, Any]) -> bool:
            if box["frame"] not in boxed:
                return False
            known, own = boxed[box["frame"]][sentence], [box[name] for name in CORNERS]
            if known and iou(np.array(known), np.array(own)).max() > SAME_OBJECT_IOU:
                return False
            known.append(own)
            return True

        times_s = sorted({box["time_s"] for hit in hits for box in hit["boxes"]})
        for chunks in _runs(self._regions(video, times_s)):
            answers = answer_in_process(chunks, self._encoded, self._grounder, self._limits)
            for sentence, tubes in zip(self._sentences, answers, strict=True):
                for tube in (tube for tube in tubes if tube.score >= self._limits.threshold):
                    hit = with_tube(video | {"sentence": sentence}, tube)
                    if boxes := [box for box in hit["boxes"] if takes(sentence, box)]:
                        yield hit | {"boxes": boxes}

    def _regions(self, video: Hit, times_s: list[float]) -> Iterator[Regions]:
        """The chunks that hold those times. With no index, the models look at them again."""

        def is_wanted(covers_s: Floats) -> bool:
            return bisect_left(times_s, covers_s[0, 0]) < bisect_left(times_s, covers_s[-1, 1])

        if record := self._indexed.get(video["content_hash"]):
            stored = entry_of(self._index, record).chunks(times_s[0], times_s[-1] + 1e-3)
            yield from (regions for regions in stored if is_wanted(regions.covers_s))
            return
        with self._locator.locate(video).open() as file, VideoReader(file, threads=0) as reader:
            sampler = Sampler(reader, sampling := self._index.sampling)
            chunks = takewhile(lambda chunk: chunk.covers_s[0, 0] <= times_s[-1], sampler)
            wanted = (chunk for chunk in chunks if is_wanted(chunk.covers_s))
            yield from extract_in_process(wanted, sampling, *self._engines())


def _runs(chunks: Iterable[Regions]) -> Iterator[list[Regions]]:
    """Those that follow on from each other, since no track may cross what was left out."""
    run: list[Regions] = []
    for chunk in chunks:
        if run and chunk.covers_s[0, 0] > run[-1].covers_s[-1, 1] + 1e-6:
            yield run
            run = []
        run.append(chunk)
    if run:
        yield run
