"""Trains the shipped model, or validates that training.

    python -m benchmarks.default_model SETS [-o FOLDER] [--validate videos|topics|sets]

SETS has the folders `actions`, `archive` and `footage` (docs/model.md). Training replaces the
scorers and the checkpoint in `grounding/data`. Validating trains once for each of three folds,
and writes each set's answers, from the model that did not see them, as a job's `tubes` table.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.default_model.answering import write_answers
from benchmarks.default_model.bags import Bag, bags_of, simulated_bags
from benchmarks.default_model.cases import FOLDS, Case
from benchmarks.default_model.corpus import Corpus
from benchmarks.default_model.fitting import DESIGNS, fit_scorer
from benchmarks.default_model.network import trained_network
from benchmarks.default_model.scenes import JoinedScenes, Shots
from benchmarks.default_model.sets import SETS
from grounding.bundles.default import cached_bundle
from grounding.bundles.recipe import CPU_FP32
from grounding.bundles.texts import load_text_encoders
from grounding.cli.displays import step_display
from grounding.cli.train import region_provider
from grounding.extractors.siglip.everyday import EVERYDAY_FILE, embed_everyday
from grounding.stgrn.checkpoint import load_checkpoint, save_checkpoint
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.stgrn.evidence.scorer import SCORERS_FILE, Scorer
from grounding.stgrn.grounder import Grounder
from grounding.training.config import RegionSource, Simulated, TrainingConfig
from grounding.training.evaluation.figures import summarise
from grounding.training.examples import Scene
from grounding.training.sources import simulator
from grounding.training.validation import as_grounder, measure

SPLITS: dict[str, Callable[[Case], int]] = {
    "videos": lambda case: case.video.fold,
    "topics": lambda case: case.topic_fold,
    "sets": lambda case: SETS.index(case.video.source),
}
_SIMULATED_BAGS, _TEST_SCENES = 500, 300
Simulate = Callable[..., Sequence[Scene]]


def all_bags(corpus: Corpus, simulate: Simulate) -> list[Bag]:
    rng, encoded = np.random.default_rng(0), corpus.encoded(c.sentence for c in corpus.cases)
    scenes = simulate(count=_SIMULATED_BAGS, seed=2, false_share=0, seconds=(5.0, 10.0))
    return [*bags_of(corpus.cases, encoded, rng), *simulated_bags(scenes, rng)]


def train(corpus: Corpus, bags: list[Bag], simulate: Simulate, work: Path) -> None:
    scorers = {name: fit_scorer(bags, design) for name, design in DESIGNS.items()}
    SCORERS_FILE.write_text(json.dumps(scorers) + "\n")
    network = trained_network(corpus, range(FOLDS), simulate, work / "network")
    save_checkpoint(network, DEFAULT_CHECKPOINT)
    print("Now run: python -m grounding.training.export.packaging")


def validate(corpus: Corpus, bags: list[Bag], simulate: Simulate, work: Path, split: str) -> None:
    """The graph network does not set the score, so the sets' answers use the shipped one.

    So does a kind of part that only the left-out set teaches.
    """
    fold_of, scorers = SPLITS[split], list[dict[str, Scorer]]()
    shipped = json.loads(SCORERS_FILE.read_text())
    for fold in range(FOLDS):
        seen = [bag for bag in bags if bag.case is None or fold_of(bag.case) != fold]
        scorers.append({n: Scorer.of(shipped[n] | fit_scorer(seen, d)) for n, d in DESIGNS.items()})
    engines = as_grounder(load_checkpoint(DEFAULT_CHECKPOINT)).engines
    for model in DESIGNS:
        grounders = [Grounder(engines if model == "stgrn" else None, s[model]) for s in scorers]
        for name in SETS:
            unseen = partial(lambda own, case: own[fold_of(case)], grounders)
            write_answers(corpus, name, unseen, folder := work / "answers" / split / model / name)
            print(folder, flush=True)
    if split == "videos":
        network = trained_network(corpus, range(1, FOLDS), simulate, work / "network-0")
        stgrn = Grounder(as_grounder(network).engines, scorers[0]["stgrn"])
        _compare_on_scenes(corpus, stgrn, Grounder(None, scorers[0]["training-free"]))


def _compare_on_scenes(corpus: Corpus, stgrn: Grounder, training_free: Grounder) -> None:
    """On scenes of the first fold, which neither has seen."""
    scenes = list(JoinedScenes(Shots.of(corpus, [0]), count=_TEST_SCENES, seed=1))
    ours, theirs = ({"all": measure(grounder, scenes)} for grounder in (stgrn, training_free))
    for name, ious in (("stgrn", [ours]), ("training-free", [theirs]), ("gain", [ours, theirs])):
        (line,) = summarise(*ious)
        print(f"joined and tiled scenes, {name}: m_vIoU {line.figures['m_vIoU']}, n={line.count}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="SETS")
    parser.add_argument("-o", "--output", type=Path, default=Path("out/default-model"))
    parser.add_argument("--validate", choices=SPLITS, nargs="+", default=[])
    given = parser.parse_args()
    if not given.validate:
        encoders = load_text_encoders(cached_bundle(CPU_FP32, step_display))
        np.save(EVERYDAY_FILE, embed_everyday(encoders.views))
    corpus = Corpus(given.folder, given.output)
    config = TrainingConfig(regions=RegionSource(index=corpus.index))
    simulate = simulator(config, Simulated(), region_provider(config))
    bags = all_bags(corpus, simulate)
    for split in given.validate:
        validate(corpus, bags, simulate, given.output, split)
    if not given.validate:
        train(corpus, bags, simulate, given.output)


if __name__ == "__main__":
    main()
