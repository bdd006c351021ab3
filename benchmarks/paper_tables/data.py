"""The scenes that all methods share: joined and tiled action clips, or other labelled video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.default_model.cases import FOLDS
from benchmarks.default_model.corpus import Corpus as TrainingCorpus
from benchmarks.default_model.scenes import JoinedScenes, Shots
from grounding.bundles.default import default_recipe
from grounding.choices import EngineName
from grounding.cli.displays import step_display
from grounding.cli.train import region_provider
from grounding.errors import InputError
from grounding.language.values import Token
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.training.config import RegionSource, Schedule, Simulated, TrainingConfig, read_config
from grounding.training.examples import Scene
from grounding.training.export.request import cached_export
from grounding.training.footage import LabelledScenes
from grounding.training.labelled import Corpus, load_labelled
from grounding.training.loop import TrainingData
from grounding.training.losses import LossWeights
from grounding.training.simulator.detector import DIMENSIONS
from grounding.training.sources import simulator

PROPOSALS = 30  # a frame, in the supplement
_REGIONS, _STEPS = 8, 400
_PER_REGION = ("boxes_xyxy", "embeddings", "logit_gain", "logit_bias", "kinds", "colours")
_SECONDS = (4.0, 7.0)
_NARROW = ModelConfig(
    evidence=False,
    width=24,
    frame_width=32,
    word_width=24,
    clip_widths=(1, 2, 3, 4, 5, 7),
)


@dataclass(frozen=True, slots=True)
class Data:
    config: TrainingConfig
    training: TrainingData
    test: Sequence[Scene]
    words: dict[str, Token]
    appearance: int


class _Thinned(Sequence[Scene]):
    """With each frame's strongest regions alone, and no views, which these methods do not read."""

    def __init__(self, scenes: Sequence[Scene], regions: int) -> None:
        self._scenes, self._regions = scenes, regions

    def __len__(self) -> int:
        return len(self._scenes)

    def __getitem__(self, index: int) -> Scene:  # type: ignore[override]
        scene = self._scenes[index]
        regions = scene.regions
        strongest = np.argsort(-regions.objectness, 1)[:, : self._regions]
        kept = np.arange(len(regions))[:, None], strongest
        arrays = {name: getattr(regions, name)[kept] for name in _PER_REGION}
        return replace(scene, regions=replace(regions, **arrays, views=None))


def joined(sets: Path, work: Path, folder: Path, *, quick: bool) -> tuple[Data, Data]:
    """For the paper, and for the supplement. Test scenes are of other films."""
    steps, counts = (20, (40, 8, 16)) if quick else (_STEPS, (4 * _STEPS, 30, 250))
    schedule = Schedule(
        steps=steps,
        relation_steps=steps // 12,
        validate_every=steps,
        workers=0,
        learning_rate=0.006,
        loss=LossWeights(),
    )
    corpus = TrainingCorpus(sets, work)
    source = RegionSource(index=corpus.index)
    config = TrainingConfig(output=str(folder), model=_NARROW, schedule=schedule, regions=source)
    seen, unseen = Shots.of(corpus, range(1, FOLDS)), Shots.of(corpus, [0])
    words = {t.lemma: t for sentence in seen.encoded.values() for t in sentence.parse.tokens}
    _, most, width = seen.single[0].regions.embeddings.shape
    simulate = simulator(config, Simulated(), region_provider(config))
    simulated = simulate(
        count=4 * schedule.relation_steps, seed=0, sentences=0, regions=_REGIONS, seconds=_SECONDS
    )
    related = [_widened(scene, width, seed) for seed, scene in enumerate(simulated)]

    def data(regions: int) -> Data:
        train, validation, test = (
            _Thinned(JoinedScenes(shots, count=count, seed=seed), regions)
            for seed, (shots, count) in enumerate(zip((seen, seen, unseen), counts, strict=True))
        )
        return Data(config, TrainingData(train, related, validation), test, words, width)

    return data(_REGIONS), data(most)


def _widened(scene: Scene, width: int, seed: int) -> Scene:
    """The sets label no relations, so simulation teaches those, with looks that mean nothing."""
    regions = scene.regions
    mix = np.random.default_rng(seed).normal(0, width**-0.5, (DIMENSIONS, width))
    looks = {
        name: (getattr(regions, name) @ mix).astype(np.float16)
        for name in ("embeddings", "frame_features")
    }
    return replace(scene, regions=replace(regions, **looks, views=None))


def labelled(file: str, folder: Path, motion: Path | None, *, quick: bool) -> tuple[Data, Data]:
    config = read_config(file, output=str(folder))
    if config.simulated or config.model.evidence or config.start_from:
        raise InputError(f"{file} needs labelled videos, model.evidence: false and no start_from.")
    brief = {"steps": 20, "relation_steps": 2} if quick else {}
    config.schedule = config.schedule.model_copy(update={"false_share": 0.0} | brief)
    paper = supplement = _load(config)
    if not config.regions.imported:
        recipe = default_recipe(EngineName.AUTO).model_copy(update={"regions": PROPOSALS})
        bundle = str(cached_export(DEFAULT_CHECKPOINT, recipe, step_display).folder)
        regions = config.regions.model_copy(update={"bundle": bundle})
        supplement = _load(config.model_copy(update={"regions": regions, "visual_genome": None}))
    return paper, _with_motion(supplement, motion) if motion else supplement


def _load(config: TrainingConfig) -> Data:
    detection = region_provider(config)
    loaded, corpus = load_labelled(config, detection), Corpus(config, detection)
    if not (file := corpus.files.test or corpus.files.validation):
        raise InputError("the tables need labels.test or labels.validation.")
    (clips,) = corpus.clips(corpus.labels(file), most=16)
    corpus.bad.report()

    def true(scenes: Sequence[Scene]) -> LabelledScenes:
        assert isinstance(scenes, LabelledScenes)
        kept = (
            replace(
                clip,
                sentences=[s for s in clip.sentences if s[1] and s[1].span_s and len(s[1].boxes)],
            )
            for clip in scenes.clips
        )
        return LabelledScenes([clip for clip in kept if clip.sentences])

    training = replace(
        loaded.data, scenes=true(loaded.data.scenes), validation=true(loaded.data.validation)
    )
    return Data(config, training, true(LabelledScenes(clips)), loaded.words, loaded.appearance)


class _Moving(LabelledScenes):
    """Each region's vector is followed by its I3D features, from the nearest time that has any."""

    def __init__(self, scenes: LabelledScenes, folder: Path) -> None:
        super().__init__(scenes.clips)
        self._folder = folder

    def __getitem__(self, index: int) -> Scene:
        scene, (_, label) = super().__getitem__(index), self.clips[index].sentences[0]
        regions, file = scene.regions, (self._folder / label.video).with_suffix(".npz")
        try:
            with np.load(file) as given:
                nearest = np.abs(regions.times_s[:, None] - given["times_s"]).argmin(1)
                parts = [regions.embeddings, given["rgb"][nearest], given["flow"][nearest]]
            units = [p / (np.linalg.norm(np.float32(p), axis=-1)[..., None] + 1e-6) for p in parts]
            joined = (np.concatenate(units, -1) / np.sqrt(len(parts))).astype(np.float16)
        except (OSError, KeyError, ValueError, IndexError) as error:
            raise InputError(
                f"{file} must hold times_s [N], and rgb and flow [N, "
                f"{regions.shape[1]}, D]: {error}"
            ) from error
        return replace(scene, regions=replace(regions, embeddings=joined))


def _with_motion(data: Data, folder: Path) -> Data:
    train, validation, test = (
        _Moving(scenes, folder)
        for scenes in (data.training.scenes, data.training.validation, data.test)
    )
    appearance = train[0].regions.embeddings.shape[-1]
    return replace(
        data, training=TrainingData(train, [], validation), test=test, appearance=appearance
    )
