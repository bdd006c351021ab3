"""A checkpoint's figures on a config's held-out data, with no export and no job."""

from pathlib import Path

from grounding.errors import InputError
from grounding.stgrn.checkpoint import load_checkpoint
from grounding.stgrn.grounder import Grounder
from grounding.training.answers import score_labels
from grounding.training.config import TrainingConfig
from grounding.training.evaluation.figures import summarise
from grounding.training.evaluation.scoring import Evaluation, evaluate
from grounding.training.examples import Scene
from grounding.training.labelled import Corpus
from grounding.training.sources import RegionProvider, simulator
from grounding.training.unlabelled.loading import held_out_scenes
from grounding.training.validation import as_grounder, measure


def score_checkpoint(
    checkpoint: Path, config: TrainingConfig, provider: RegionProvider
) -> Evaluation:
    model = load_checkpoint(checkpoint)
    grounder, seed = as_grounder(model), 4 * config.schedule.seed + 3
    if config.simulated:
        make = simulator(config, config.simulated, provider)
        scenes = make(
            count=config.simulated.test_scenes, seed=seed, false_share=0, unseen_wordings=True
        )
        return _against_training_free(grounder, "unseen scenes and wordings", list(scenes))
    if config.unlabelled:
        made = held_out_scenes(config, config.unlabelled, provider, seed=seed)
        return _against_training_free(grounder, "new scenes of the validation videos", made)
    corpus = Corpus(config.model_copy(update={"model": model.config}), provider)
    if not (file := corpus.files.test or corpus.files.validation):
        raise InputError(
            "the config has no held-out labels. Give labels.test or labels.validation."
        )
    labels = corpus.labels(file)
    (clips,) = corpus.clips(labels, most=len(labels))
    corpus.bad.report()
    if clips and model.config.appearance not in (0, clips[0].regions().embeddings.shape[-1]):
        raise InputError(
            f"{checkpoint} was trained on regions of {model.config.appearance} features, not these."
        )
    return evaluate(
        {scored.label.id: scored.answer() for scored in score_labels(grounder, clips)}, labels
    )


def _against_training_free(grounder: Grounder, group: str, scenes: list[Scene]) -> Evaluation:
    trained, free = ({group: measure(g, scenes)} for g in (grounder, Grounder()))
    return Evaluation(
        {
            "checkpoint": summarise(trained),
            "training-free": summarise(free),
            "difference": summarise(trained, free),
        }
    )
