"""VidSTG or a user's own labels, joined with their videos' regions."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from grounding.errors import InputError
from grounding.index.catalogue import catalogue_of
from grounding.index.store import IndexEntry
from grounding.io.storage import Location
from grounding.labels.files import read_label_file
from grounding.labels.matching import VideoMatcher
from grounding.labels.reading import BadRecords, Label
from grounding.labels.videos import in_folder
from grounding.labels.vidstg import Trajectories, read_vidstg
from grounding.language.reading import read_sentence
from grounding.language.values import Token
from grounding.query.models import stored_index
from grounding.regions import LogitScale
from grounding.stgrn.config import PREDICATES
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.encoding import TextEncoders, encode_sentences
from grounding.stgrn.graph.windows import WHOLE_VIDEO
from grounding.training.config import OwnLabels, TrainingConfig, VidSTG
from grounding.training.footage import LabelledClip, LabelledScenes
from grounding.training.genome import read_genome
from grounding.training.imported import Imported
from grounding.training.loop import TrainingData
from grounding.training.sources import RegionProvider
from grounding.training.splits import hold_out, warn_of_shared
from grounding.video.content import is_same_content

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Labelled:
    data: TrainingData
    words: dict[str, Token]
    appearance: int


@dataclass(frozen=True, slots=True)
class Splits:
    train: list[LabelledClip]
    validation: list[LabelledClip]
    relations: list[LabelledClip]
    is_validation_given: bool  # or else it was held out of the labels for training


class Corpus:
    def __init__(self, config: TrainingConfig, provider: RegionProvider) -> None:
        self.files, self.bad = self.files_of(config), BadRecords()
        # With no folder named, a video's path counts from its file of labels.
        videos = self.files.videos
        self._videos = Location.parse(videos) if videos else Location.parse(self.files.train).parent
        self._config, self._provider = config, provider
        self._trajectories = Trajectories(config.vidstg.trajectories) if config.vidstg else None

    @staticmethod
    def files_of(config: TrainingConfig) -> VidSTG | OwnLabels:
        files = config.vidstg or config.labels
        assert files is not None
        return files

    def labels(self, path: str) -> list[Label]:
        if self._trajectories:
            return list(read_vidstg(path, self._trajectories, self.bad))
        labels = read_label_file(path, in_folder(self._videos), self.bad)
        return self._following_moves(labels) if any(x.content_hash for x in labels) else labels

    def clips(self, *splits: list[Label], most: int) -> list[list[LabelledClip]]:
        """For each split, its labels grouped by what they search, `most` to a clip."""
        names = {label.video for labels in splits for label in labels if label.video}
        sources = self._sources({name: self._place(name) for name in sorted(names)})
        return [self._grouped(labels, sources, most) for labels in splits]

    def relation_clips(self, clips: Sequence[LabelledClip]) -> list[LabelledClip]:
        if self._config.visual_genome:
            images = read_genome(self._config.visual_genome, self.bad)
            sources = self._sources({image.name: Location.parse(image) for image in images})
            for name, source in sources.items():
                if isinstance(source, str):
                    self.bad.add(name, source)
            pairs = ((sources[image.name], relations) for image, relations in images.items())
            return [
                LabelledClip(s, WHOLE_VIDEO, relations=r)
                for s, r in pairs
                if not isinstance(s, str)
            ]
        if not self._trajectories:
            return []
        videos = {
            Path(label.video or "").stem: clip.source
            for clip in clips
            for _, label in clip.sentences
            if label
        }
        made = []
        for video, source in videos.items():
            relations = self._trajectories.relations(video, self.bad)
            for name in {relation.predicate for relation in relations} - set(PREDICATES):
                self.bad.add(f"{video}.json", f'"{name}" is not one of VidOR\'s predicates')
            known = [
                (PREDICATES.index(r.predicate), r) for r in relations if r.predicate in PREDICATES
            ]
            made += [LabelledClip(source, WHOLE_VIDEO, relations=known)] if known else []
        return made

    def _following_moves(self, labels: list[Label]) -> list[Label]:
        """A label whose file has been renamed goes to where the index has its footage."""
        index = stored_index(self._config.regions.bundle, self._config.index_folder)
        (catalogue := catalogue_of(index)).refresh()
        videos = VideoMatcher(catalogue.videos.values())

        def followed(label: Label) -> Label:
            try:
                return videos.readdressed(label)
            except InputError:  # it may not be indexed yet
                return label

        return list(map(followed, labels))

    def _place(self, name: str) -> Location:
        return (
            Location.parse(name)
            if "://" in name or Path(name).is_absolute()
            else self._videos / name
        )

    def _sources(self, places: dict[str, Location]) -> dict[str, IndexEntry | Imported | str]:
        folder = self._config.regions.imported
        if folder is None:
            found = self._provider.regions_of(list(places.values()), self._config)
            return {name: found[place] for name, place in places.items()}
        sources: dict[str, IndexEntry | Imported | str] = {}
        for name in places:
            try:
                sources[name] = Imported(Path(folder, name).with_suffix(".npz"))
            except InputError as error:
                sources[name] = str(error)
        return sources

    def _grouped(
        self, labels: Iterable[Label], sources: dict[str, IndexEntry | Imported | str], most: int
    ) -> list[LabelledClip]:
        usable = []
        for label in labels:
            try:
                source = sources.get(label.video or "", 'it needs a "video"')
                if isinstance(source, str):
                    raise InputError(f"{label.video}: {source}")
                stored = source.content_hash if isinstance(source, IndexEntry) else None
                if stored and not is_same_content(stored, label.content_hash or stored):
                    raise InputError(f"{label.video} now holds other footage")
                start_s, end_s = label.range_s[0], min(label.range_s[1], source.facts.duration_s)
                first_s, last_s = label.span_s or (start_s, end_s)
                if max(first_s, start_s) >= min(last_s, end_s):
                    raise InputError(
                        "its span lies outside the video, or outside start_s and end_s"
                    )
                if label.span_s and not len(label.boxes):  # a plain yes may end past its video
                    label = replace(label, span_s=(max(first_s, start_s), min(last_s, end_s)))
                usable.append((label, source, read_sentence(label.sentence or "")))
            except InputError as error:
                self.bad.add(label.id, error)
        encode = self._provider.encoders() if self._config.model.evidence else _NO_ENCODERS
        groups = defaultdict(list)
        for (label, source, _), encoded in zip(
            usable, encode_sentences([item[2] for item in usable], encode), strict=True
        ):
            groups[label.video, label.range_s].append((source, encoded, label))
        return [
            LabelledClip(items[0][0], range_s, [item[1:] for item in items[first : first + most]])
            for (_, range_s), items in groups.items()
            for first in range(0, len(items), most)
        ]


def load_splits(
    config: TrainingConfig, provider: RegionProvider, *, is_earlier: bool = False
) -> Splits:
    corpus, schedule = Corpus(config, provider), config.schedule
    files = [corpus.files.train, *filter(None, [corpus.files.validation])]
    labels = [corpus.labels(file) for file in files]
    if is_earlier:
        labels = list(map(_as_read_earlier, labels))
    splits = corpus.clips(*labels, most=schedule.sentences_per_scene)
    relations = corpus.relation_clips(splits[0])
    corpus.bad.report(Location.parse(config.output) / "bad-records.txt")
    for file, clips in zip(files, splits, strict=True):
        if not clips:
            raise InputError(f"{file} has no usable label.")
    train, validation = splits if len(splits) > 1 else hold_out(splits[0], schedule.seed)
    warn_of_shared(train, validation)
    return Splits(train, validation, relations, is_validation_given=len(splits) > 1)


def load_labelled(
    config: TrainingConfig, provider: RegionProvider, *, is_earlier: bool = False
) -> Labelled:
    """For a run that has no starting model to fall back on, and so must have spans to learn."""
    splits, files = load_splits(config, provider, is_earlier=is_earlier), Corpus.files_of(config)
    for file, clips in ((files.train, splits.train), (files.validation, splits.validation)):
        if not any(label.span_s for clip in clips for label in clip.labels):
            where = file or f"the part of {files.train} that is held out"
            raise InputError(f"{where} has no usable label with a span.")
    return training_data(splits, config)


def training_data(splits: Splits, config: TrainingConfig, *, only_tubes: bool = False) -> Labelled:
    """`only_tubes` leaves out the labels that say only yes or no, which a score head learns."""
    train, schedule = splits.train, config.schedule
    if not splits.relations and not config.start_from:
        log.warning("there are no relation labels, so the explicit subgraph's edges stay untrained")
    shapes = {clip.regions().embeddings.shape[1:] for clip in train[:: max(len(train) // 50, 1)]}
    if len(shapes) > 1:
        raise InputError(f"the videos' regions differ in number or length: {sorted(shapes)}.")
    rng = np.random.default_rng(schedule.seed)
    train = _with_mismatches(train, schedule.false_share, rng)
    words = {
        token.lemma: token
        for clip in train
        for encoded, _ in clip.sentences
        for token in encoded.parse.tokens
    }
    train = [_teaching(clip, only_tubes=only_tubes) for clip in train]
    train = [clip for clip in train if clip.labels]
    shuffled = [train[index] for index in rng.permutation(len(train))]
    data = TrainingData(*map(LabelledScenes, (shuffled, splits.relations, splits.validation)))
    return Labelled(data, words, shapes.pop()[1])


def _teaching(clip: LabelledClip, *, only_tubes: bool) -> LabelledClip:
    """Never with a wrong hit, since the thing may be elsewhere in its picture."""

    def teaches(label: Label) -> bool:
        return clip.shows_tube(label) if only_tubes else not label.is_wrong_hit

    return replace(clip, sentences=[(e, x) for e, x in clip.sentences if not x or teaches(x)])


def _as_read_earlier(labels: Iterable[Label]) -> list[Label]:
    """For an earlier release's run: a span needed boxes, and without a span they meant nothing."""
    usable = (label for label in labels if len(label.boxes) or not label.span_s)
    return [label if label.span_s else replace(label, boxes=label.boxes[:0]) for label in usable]


def _with_mismatches(
    clips: list[LabelledClip], share: float, rng: np.random.Generator
) -> list[LabelledClip]:
    """Add sentences of other videos, about a thing that no sentence of this video mentions."""
    said: dict[int, set[str]] = defaultdict(set)
    pool: list[EncodedSentence] = []
    for clip in clips:
        for encoded, _ in clip.sentences:
            said[id(clip.source)].update(token.word for token in encoded.parse.tokens)
            pool.append(encoded)
    mixed = []
    for clip in clips:
        wanted = rng.poisson(len(clip.sentences) * share / (1 - share))
        drawn = (pool[index] for index in rng.integers(len(pool), size=10 * wanted))
        false = [
            (encoded, None)
            for encoded in drawn
            if any(
                p and not p.is_person and p.head not in said[id(clip.source)]
                for p in (encoded.parse.target, encoded.parse.partner)
            )
        ]
        mixed.append(replace(clip, sentences=[*clip.sentences, *false[:wanted]]))
    return mixed


def _no_text(texts: Sequence[str]) -> np.ndarray:
    return np.zeros((len(texts), 1), np.float32)


# For a model with no evidence.
_NO_ENCODERS = TextEncoders(_no_text, _no_text, LogitScale(0, 0), _no_text([]))
