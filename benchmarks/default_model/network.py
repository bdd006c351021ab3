"""Training the graph network, on real scenes with simulated ones among them for relations."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from benchmarks.default_model.corpus import Corpus
from benchmarks.default_model.scenes import JoinedScenes, Shots, timed_scenes
from grounding.stgrn.checkpoint import load_checkpoint
from grounding.stgrn.network.model import STGRN
from grounding.training.config import Schedule, TrainingConfig
from grounding.training.examples import Scene
from grounding.training.loop import LAST, Trainer, TrainingData
from grounding.training.losses import LossWeights
from grounding.training.starting import starting_model

_SCHEDULE = Schedule(
    steps=500,
    relation_steps=100,
    validate_every=500,
    workers=0,
    loss=LossWeights(alignment=0.0, spatial=2.0, overlap=1.0, departure=0.3),
)
_SIMULATED_SECONDS = (5.0, 10.0)
_TRUST = 0.5  # at full strength, its changes did no good on other films


class _Mixed(Sequence[Scene]):
    """Takes from each of its sources in turn."""

    def __init__(self, *sources: Sequence[Scene]) -> None:
        self._sources = sources

    def __len__(self) -> int:
        return _SCHEDULE.steps * _SCHEDULE.scenes_per_batch

    def __getitem__(self, index: int) -> Scene:  # type: ignore[override]
        source = self._sources[index % len(self._sources)]
        return source[index % len(source)]


def trained_network(
    corpus: Corpus, folds: Collection[int], simulate: Callable[..., Sequence[Scene]], folder: Path
) -> STGRN:
    """It has no vocabulary and no appearance, so it sees word classes, logits and geometry.

    Training resumes from `folder`.
    """
    count = _SCHEDULE.steps * _SCHEDULE.scenes_per_batch
    joined = JoinedScenes(Shots.of(corpus, folds), count=count, seed=0)
    simulated = simulate(count=count, seed=0, false_share=0, seconds=_SIMULATED_SECONDS)
    timed = timed_scenes(corpus, folds)
    scenes = _Mixed(*[joined] * 5, *[simulated] * 2, timed)
    relations = simulate(count=count // 4, seed=1, sentences=0, seconds=_SIMULATED_SECONDS)
    model = starting_model(TrainingConfig(schedule=_SCHEDULE), {}, appearance=0, trust=_TRUST)
    data = TrainingData(scenes, relations, timed)
    Trainer(model, data, _SCHEDULE, folder, signature=_SCHEDULE.model_dump_json()).run(
        lambda _: None
    )
    return load_checkpoint(folder / LAST)
