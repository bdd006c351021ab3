"""A file of labels, read as verdicts: by sentence, and each with its video."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from grounding.errors import GroundingError, InputError
from grounding.io.excerpts import excerpt
from grounding.labels.files import read_label_file
from grounding.labels.matching import VideoMatcher
from grounding.labels.reading import BadRecords, Label, sentence_key
from grounding.query.learning.videos import IndexedVideo, for_labelling_tool

_NAMED = 5
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Verdict:
    label: Label
    video: IndexedVideo
    content_hash: str  # copies of a video share their verdicts
    digest: str  # of all that it says

    @property
    def name(self) -> str:
        return f"{self.label.id} ({self.video.id})"


class Notes:
    """Says each thing once, though a server reads its verdicts again at every mark."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning("%s", text)

    def count(self, what: str, names: Sequence[str]) -> None:
        if names:
            self.say(f"{len(names):,} verdict{'s' * (len(names) > 1)} {what}: {_some(names)}")


def read_corrections(path: str, videos: VideoMatcher[IndexedVideo], notes: Notes) -> list[Label]:
    bad = BadRecords()
    usable = []
    for label in read_label_file(path, partial(for_labelling_tool, videos), bad):
        if label.video and sentence_key(label.sentence or ""):
            usable.append(label)
        else:
            bad.add(label.id, "a verdict needs a video and a sentence")
    if bad.lines and not usable:
        raise InputError(f"{path} holds no verdict that can be used. {bad.lines[0]}")
    if not usable:
        notes.say(f"{path} holds no verdicts yet")
    notes.count("cannot be read", bad.lines)
    return usable


class Verdicts:
    def __init__(
        self, labels: Iterable[Label], videos: VideoMatcher[IndexedVideo], notes: Notes
    ) -> None:
        self.notes, self._videos = notes, videos
        self._labels: dict[str, list[Label]] = defaultdict(list)
        self._found: dict[str, list[Verdict]] = {}
        for label in labels:
            self._labels[sentence_key(label.sentence or "")].append(label)

    @property
    def sentences(self) -> list[str]:
        """As `sentence_key` gives them."""
        return list(self._labels)

    def on(self, sentence: str) -> list[Verdict]:
        """In the order of their lines. Those that match no video are named in the log."""
        if (key := sentence_key(sentence)) in self._labels and key not in self._found:
            self._found[key] = self._with_videos(self._labels[key], sentence)
        return self._found.get(key, [])

    def note_unasked(self, sentences: Iterable[str]) -> None:
        asked = set(map(sentence_key, sentences))
        others = [labels for key, labels in self._labels.items() if key not in asked]
        if count := sum(map(len, others)):
            names = [f'"{excerpt(group[0].sentence or "")}" ({len(group):,})' for group in others]
            self.notes.say(
                f"no query has the sentence of {count:,} verdict{'s' * (count > 1)}: {_some(names)}"
            )

    def _with_videos(self, labels: list[Label], sentence: str) -> list[Verdict]:
        verdicts, unused = [], defaultdict(list)
        for label in labels:
            try:
                video = self._videos.find(label.video or "", label.content_hash)
                content_hash = video.content_hash()
            except (GroundingError, OSError) as error:
                unused[str(error)].append(f"{label.id} ({excerpt(label.video or '', 200)})")
                continue
            said = [content_hash, label.range_s, label.span_s, label.boxes.tolist()]
            verdicts.append(Verdict(label, video, content_hash, digest_of(said)))
        for cause, names in unused.items():
            self.notes.count(f'on "{excerpt(sentence)}" matched no video ({cause})', names)
        return verdicts


def read_verdicts(
    path: str, videos: VideoMatcher[IndexedVideo], sentences: Iterable[str]
) -> Verdicts:
    """For queries that are all known, so that the verdicts on none of them can be named."""
    notes = Notes()
    verdicts = Verdicts(read_corrections(path, videos, notes), videos, notes)
    verdicts.note_unasked(sentences)
    return verdicts


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _some(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
    return "; ".join(names[:_NAMED]) + more
