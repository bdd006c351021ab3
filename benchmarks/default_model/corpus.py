"""All the cases, with their videos indexed."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.default_model.pixels import inset_clips, made_cases
from benchmarks.default_model.sets import Sets
from benchmarks.default_model.wordings import derived_cases, inset_cases
from grounding.bundles.texts import load_text_encoders
from grounding.choices import TRAINING_FREE, EngineName, Preset
from grounding.cli.displays import job_display, step_display
from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.jobs.indexing import JobIndexer
from grounding.language.reading import read_sentence
from grounding.query.models import choose_model
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.encoding import encode_sentences


class Corpus:
    def __init__(self, folder: Path, work: Path) -> None:
        """`folder` has the sets. `work` keeps the videos that are made of them, and the index."""
        self.sets = sets = Sets(folder)
        insets = inset_clips(sets, work / "videos", np.random.default_rng(2))
        self.cases = [
            *sets.cases(),
            *derived_cases(sets, np.random.default_rng(0)),
            *made_cases(sets, work / "videos", np.random.default_rng(1)),
            *inset_cases(sets, insets, np.random.default_rng(3)),
        ]
        model = choose_model(TRAINING_FREE, EngineName.AUTO, step_display)
        self._encoders, self.index = load_text_encoders(model.bundle), str(work / "index")
        videos = [*sets.videos.values(), *(case.video for case in self.cases)]
        located = {video: Location.parse(video.path) for video in videos}
        indexer = JobIndexer(model, job_display)
        entries = indexer(list(located.values()), self.index, Preset.BALANCED, None)
        for video, location in located.items():
            if isinstance(entry := entries[location], str):
                raise InputError(f"{location}: {entry}")
            video.entry = entry

    def encoded(self, sentences: Iterable[str]) -> dict[str, EncodedSentence]:
        texts = sorted(set(sentences))
        encoded = encode_sentences(list(map(read_sentence, texts)), self._encoders)
        return dict(zip(texts, encoded, strict=True))
