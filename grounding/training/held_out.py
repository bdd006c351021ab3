"""A checkpoint's figures on a config's held-out data, with no export and no job."""

from pathlib import Path

import numpy as np

from grounding.errors import InputError
from grounding.evaluation.figures import summarise
from grounding.evaluation.overlaps import PredictedTube
from grounding.evaluation.scoring import Evaluation, evaluate
from grounding.evidence.training_free import TrainingFree
from grounding.graph.linking import link
from grounding.model.checkpoint import load_checkpoint
from grounding.training.config import TrainingConfig
from grounding.training.labelled import Corpus
from grounding.training.sources import RegionProvider, simulator
from grounding.training.validation import as_grounder, measure
from grounding.tubes.selection import Selector


def score_checkpoint(
    checkpoint: Path, config: TrainingConfig, provider: RegionProvider
) -> Evaluation:
    model = load_checkpoint(checkpoint)
    grounder = as_grounder(model)
    if config.simulated:
        make = simulator(config, config.simulated, provider)
        seed = 4 * config.schedule.seed + 3
        scenes = list(
            make(count=config.simulated.test_scenes, seed=seed, false_share=0, unseen_wordings=True)
        )
        trained, free = (
            {"unseen scenes and wordings": measure(g, scenes)} for g in (grounder, TrainingFree())
        )
        return Evaluation(
            {
                "checkpoint": summarise(trained),
                "training-free": summarise(free),
                "difference": summarise(trained, free),
            }
        )
    corpus = Corpus(config.model_copy(update={"model": model.config}), provider)
    labels = corpus.labels(corpus.files.test or corpus.files.validation)
    (clips,) = corpus.clips(labels, most=len(labels))
    corpus.bad.report()
    guesses = {}
    for clip in clips:
        graph = link(clip.regions())
        if model.config.appearance not in (0, graph.embeddings.shape[-1]):
            raise InputError(
                f"{checkpoint} was trained on regions of {model.config.appearance} features, not "
                "these."
            )
        selector = Selector(graph, follow_tracks=grounder.follows_tracks)
        scores = grounder.score(graph, [encoded for encoded, _ in clip.sentences])
        for (_, label), predicted in zip(clip.sentences, scores, strict=True):
            assert label is not None
            (tube,) = selector.tubes(predicted, most=1)
            span_s = max(tube.start_s, clip.range_s[0]), min(tube.end_s, clip.range_s[1])
            keys = np.column_stack([tube.times_s, tube.boxes_xyxy * clip.scale])
            guesses[label.id] = PredictedTube(tube.score, tube.score >= 0.5, span_s, keys)
    return evaluate(guesses, labels)
