"""An index with its models loaded, for the API, the command line and the review page."""

import logging
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial
from typing import Literal

import numpy as np
from PIL import Image

from grounding.bundles.default import StepDisplay
from grounding.bundles.texts import load_text_encoders
from grounding.choices import EngineName
from grounding.engines.base import Engine
from grounding.errors import InputError
from grounding.extractors.siglip.embedding import Viewer
from grounding.index.catalogue import CatalogueVideo, catalogue_of, catalogues_in, entry_of
from grounding.index.checks import StoredChecks
from grounding.index.entries import DamagedEntryError
from grounding.index.hashes import StoredHashes
from grounding.io.excerpts import excerpt
from grounding.io.storage import Location, printable
from grounding.io.times import clock
from grounding.labels.matching import VideoMatcher
from grounding.query.examples import ExampleQuery, Like
from grounding.query.filters import NO_FILTERS, Filters
from grounding.query.learning.files import CorrectionFiles
from grounding.query.learning.learner import Learner
from grounding.query.learning.verdicts import Notes, Verdict, Verdicts
from grounding.query.learning.videos import IndexedVideo, catalogued
from grounding.query.models import ChosenModel, choose_model, stored_index
from grounding.query.queries import Query, read_queries
from grounding.query.retrieval import Retriever
from grounding.query.search import Findings, FoundTube, SearchState
from grounding.query.sentences import SentenceQuery
from grounding.query.verifying.calls import Caller, Footage
from grounding.query.verifying.questions import AnswerGrounder
from grounding.query.verifying.searches import SearchVerifier, When
from grounding.query.verifying.settings import VerifierSettings, require_usable
from grounding.query.verifying.verifier import Candidate, Verifier, least_checked
from grounding.stgrn.evidence.encoding import TextEncoders, encode_sentences
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import JudgedHits
from grounding.stgrn.tubes.values import Tube
from grounding.video.content import holds_content, is_same_content

SentenceOrExample = str | Like | Image.Image

_REMEMBERED = 8  # searches whose work is kept
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _SentenceVerdicts:
    """They compare by their digests, so they can be the key to the work that was done with them."""

    digests: tuple[str, ...]
    verdicts: list[Verdict] = field(compare=False)
    notes: Notes = field(compare=False)


_NO_VERDICTS = _SentenceVerdicts((), [], Notes())


class Searcher:
    """Any thread may call it. Each call first takes in what jobs have added to the index."""

    def __init__(
        self,
        index: str,
        model: str | None,
        display: StepDisplay,
        corrections: CorrectionFiles | None = None,
    ) -> None:
        self._model_name, self._display, self._lock = model, display, threading.RLock()
        self._index = stored_index(model, index)
        self._catalogue = catalogue_of(self._index)
        self._corrections = corrections or CorrectionFiles()
        self._matcher: tuple[object, VideoMatcher[IndexedVideo]] | None = None
        self._learner = lru_cache(_REMEMBERED)(self._new_learner)
        self._state = lru_cache(_REMEMBERED)(self._new_state)
        self.verifier = lru_cache(1)(self._new_verifier)
        if not self._catalogue.exists():
            raise InputError(why_empty(Location.parse(index)))

    def warm_up(self) -> None:
        for encoder in (self._encoders.phrases, self._encoders.views):
            encoder([uuid.uuid4().hex[:8]])  # one that is not in the cache of texts
        with self._lock:
            state = self._state("a person", TubeLimits(None), True, _NO_VERDICTS)
            self._retriever.refresh()
            state.best(1, NO_FILTERS)
        self._note_gaps()
        for sentence in (verdicts := self.verdicts()).sentences:
            verdicts.on(sentence)  # which names those that match no video

    def verdicts(self, corrections: CorrectionFiles | None = None) -> Verdicts:
        """As the files have them now. By default, the searcher's own files."""
        with self._lock:
            return (corrections or self._corrections).verdicts(self._video_matcher())

    def video_named(self, name: str) -> CatalogueVideo:
        """By its id, its path, or the end of its path, as a label names it."""
        with self._lock:
            videos, named = self.videos(), self._video_matcher().matches(printable(name))
        ids, shown = sorted({video.id for video in named}), excerpt(name)
        if len(ids) > 1:
            raise InputError(
                f'{len(ids):,} indexed videos are named "{shown}", such as "{ids[0]}" and '
                f'"{ids[1]}". Give the id or the full path of one.'
            )
        if not ids:
            near = get_close_matches(name, videos, 1) or list(videos)[:1]
            hint = "".join(f' Its ids are like "{video_id}".' for video_id in near)
            raise InputError(f'the index has no video "{shown}".{hint}')
        if ids[0] not in videos:
            raise InputError(f'"{ids[0]}" cannot be searched: {"; ".join(self.gaps())}.')
        return videos[ids[0]]

    def videos(self) -> Mapping[str, CatalogueVideo]:
        """Return the indexed videos, keyed by their ids."""
        with self._lock:
            self._retriever.refresh()
            return self._retriever.videos

    def is_unchanged(self, place: Location, content_hash: str) -> bool:
        """Does the file still hold what was indexed? It is read only if it has been written to."""
        known = StoredHashes(self._index.folder).known(place, place.version())
        return known.hash == content_hash if known else holds_content(place, content_hash)

    def gaps(self) -> list[str]:
        """What the last search had to leave out because of damage or another model, in words."""
        return self._retriever.gaps

    def videos_within(self, filters: Filters) -> list[CatalogueVideo]:
        """Those that the filters take at any of their paths."""
        with self._lock:
            self._retriever.refresh()
            return list({v.id: v for v in self._retriever.places() if filters.takes(v)}.values())

    def search(
        self,
        query: SentenceOrExample,
        *,
        limit: int,
        filters: Filters = NO_FILTERS,
        threshold: float = 0.5,
        top_k: int | Literal["all"] | None = None,
        corrections: CorrectionFiles | None = None,
        verifier: VerifierSettings | None = None,
        verify: When = "now",
    ) -> Findings:
        """A larger limit goes on from the work done for a smaller one.

        With no `top_k`, a video gives the best hit of each separate moment.
        """
        limits, one_a_moment = TubeLimits(None if top_k == "all" else top_k, threshold), not top_k
        read = read_queries([query], None)[0] if verifier and isinstance(query, str) else None
        least_score = least_checked(read.reading, threshold) if read else None
        with self._lock:
            if isinstance(query, Image.Image):
                example = ExampleQuery.of_picture(query, *self._image_models)
                state = SearchState(self._retriever, example, limits, {}, one_a_moment=one_a_moment)
            else:
                verdicts = self._verdicts_on(query, corrections or self._corrections)
                state = self._state(query, limits, one_a_moment, verdicts, least_score)
            # Only now: the vectors then fill the memory that loading the text models has freed.
            self._note_filters(filters)
            # One more shows whether the limit cuts it short, and a verifier may drop all it sees.
            findings = state.best(limit + 1 + (verifier.limit if verifier and read else 0), filters)
        self._note_gaps()
        if not findings.is_complete:
            log.warning(
                "only the likeliest parts were searched, and others may hold better hits; a larger "
                "limit searches more"
            )
        if verifier and read:
            candidate_of = partial(self._candidate, read, state.judged)
            checked = self.verifier(verifier).check(findings.tubes, candidate_of, threshold, verify)
            findings = replace(findings, tubes=checked.tubes, calls_left=checked.calls_left)
        return replace(findings, tubes=findings.tubes[:limit], has_more=len(findings.tubes) > limit)

    def hits_in(
        self, sentence: str, video: CatalogueVideo, limits: TubeLimits, near_s: float | None = None
    ) -> tuple[list[Tube], JudgedHits]:
        """As `SearchState.hits_in`: one video is grounded, however unlikely it seems."""
        with self._lock:
            verdicts = self._verdicts_on(sentence, self._corrections)
            state = self._state(sentence, limits, False, verdicts)
            self._retriever.refresh()
            return state.hits_in(video, near_s)

    def _new_verifier(self, settings: VerifierSettings) -> SearchVerifier:
        require_usable(settings)
        assert isinstance(self._index.folder, Location)
        answers = AnswerGrounder(lambda: (self._encoders, self._grounder))
        checks, call = StoredChecks(self._index.folder), Caller(settings).call
        return SearchVerifier(Verifier(settings, checks, call, answers), self._display)

    def _candidate(
        self, query: Query, judged: Mapping[str, JudgedHits], found: FoundTube
    ) -> Candidate:
        video, place, modified_ns = found.video, Location.parse(found.video.address), None
        with suppress(OSError):
            known = StoredHashes(self._index.folder).known(place, place.version())
            modified_ns = known.version.modified_ns if known and video.holds(known.hash) else None
        return Candidate(
            Footage(video.address, video.content_hash, modified_ns),
            query.sentence,
            query.reading,
            found.tube,
            partial(entry_of, self._index, video),
            judged.get(video.content_hash, JudgedHits()),
        )

    def _video_matcher(self) -> VideoMatcher[IndexedVideo]:
        videos = self.videos()
        if self._matcher is None or self._matcher[0] is not videos:
            # A video that has been indexed at two places answers to both.
            listed = [*videos.values(), *self._catalogue.videos.values()]
            advice = "it must be in the index: run `grounding index` on it"
            self._matcher = videos, VideoMatcher(catalogued(self._index, listed), advice=advice)
        return self._matcher[1]

    def _verdicts_on(self, query: str | Like, corrections: CorrectionFiles) -> _SentenceVerdicts:
        if isinstance(query, Like) or not corrections:
            return _NO_VERDICTS
        self._learner(query)  # the text models are loaded before the vectors
        verdicts = self.verdicts(corrections)
        own = verdicts.on(query)
        return _SentenceVerdicts(tuple(verdict.digest for verdict in own), own, verdicts.notes)

    def _new_learner(self, sentence: str) -> Learner:
        (read,) = read_queries([sentence], None)
        (encoded,) = encode_sentences([read.reading], self._encoders)
        return Learner(read.sentence, encoded, self._grounder)

    def _new_state(
        self,
        query: str | Like,
        limits: TubeLimits,
        one_a_moment: bool,
        given: _SentenceVerdicts,
        least_score: float | None = None,
    ) -> SearchState:
        state = partial(SearchState, self._retriever, one_a_moment=one_a_moment)
        if isinstance(query, Like):
            return state(self._example(query), limits, {})
        (read,) = read_queries([query], None)
        learnt = self._learner(query).learn(given.verdicts, given.notes)
        sentence = SentenceQuery(
            read, learnt.sentence, self._grounder, limits, keeps_misses=least_score is not None
        )
        return state(sentence, limits, learnt.judged, least_score=least_score)

    def _example(self, like: Like) -> ExampleQuery:
        video = self.videos().get(like.video_id)
        if wanted := like.content_hash:
            every = filter(None, [video, *self.videos().values()])
            video = next((v for v in every if is_same_content(v.content_hash, wanted)), None)
            if video is None:
                raise InputError(f'the index no longer has the footage of "{like.video_id}".')
        if video is None:
            raise InputError(f'the index has no video "{like.video_id}".')
        time_s = min(max(like.time_s, 0), video.facts.duration_s - 1e-3)
        try:
            regions = self._retriever.regions(video, time_s, time_s + 1e-3)
        except (DamagedEntryError, FileNotFoundError) as error:
            raise InputError(
                f"the index cannot give {video.id} at {clock(time_s)}: {error}"
            ) from error
        sides = np.array([video.facts.width, video.facts.height] * 2)
        return ExampleQuery.of_box(like, regions, time_s, np.array(like.box_px) / sides)

    def _note_gaps(self) -> None:
        for gap in self.gaps():
            log.warning("%s", gap)

    def _note_filters(self, filters: Filters) -> None:
        every = self.videos().values()
        if not (filters.videos or filters.named or filters.since or filters.until):
            return
        videos = self.videos_within(filters)
        if (filters.videos or filters.named) and every and not videos:
            name = filters.named or filters.videos[0]
            raise InputError(
                f'no indexed video matches "{name}". Their ids are like "{next(iter(every)).id}".'
            )
        if undated := sum(filters.range_s(video) is None for video in videos):
            log.warning("%d videos do not say when they were recorded, and are left out", undated)

    @cached_property
    def _model(self) -> ChosenModel:
        return choose_model(self._model_name, EngineName.ONNX_CPU, self._display)

    @cached_property
    def _retriever(self) -> Retriever:
        return Retriever(self._index, self._catalogue, self._model.stride)

    @cached_property
    def _encoders(self) -> TextEncoders:
        return load_text_encoders(self._model.bundle)

    @cached_property
    def _grounder(self) -> Grounder:
        return self._model.grounder_on_cpu()

    @cached_property
    def _image_models(self) -> tuple[Engine, Viewer]:
        return self._model.image_models_on_cpu()


def why_empty(index: Location) -> str:
    command = f"grounding index VIDEOS --index {index}"
    if any(catalogue.exists() for catalogue in catalogues_in(index)):
        return f"{index} was made with other models. Name them with --model, or run: {command}"
    if {"v1", "v2"} & set(index.names()):
        return f"{index} has no catalogue yet. Add one, from what it has already seen: {command}"
    return f"{index} holds no indexed video. Index some: {command}"
