"""Fine-tuning that keeps the starting model, but for what validation shows to be better.

STGRN's weights say when and where, and a score head says whether. Each is trained, and kept or
dropped, by itself. `best.safetensors` holds only what has been kept.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from grounding.geometry import Floats
from grounding.io.files import sha256_of
from grounding.stgrn.checkpoint import load_checkpoint, save_checkpoint
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.network.model import STGRN, Network
from grounding.stgrn.score_head import ScoreHead
from grounding.training.answers import ScoredLabel, score_labels
from grounding.training.comparison import Comparison, Outcomes, Row, outcome_of, units_of
from grounding.training.config import TrainingConfig
from grounding.training.footage import LabelledClip
from grounding.training.head_fitting import case_of, fit_head
from grounding.training.labelled import Splits, load_splits, training_data
from grounding.training.loop import BEST, Trainer, TrainingProgress, Validated, is_earlier_run
from grounding.training.sources import RegionProvider
from grounding.training.splits import FOLDS, deal
from grounding.training.starting import named_checkpoint, starting_model
from grounding.training.validation import as_grounder

Report = Callable[[float, str], None]  # the share of a stage that is done, and what it is
_CROSS_VALIDATED = 2000  # clips; of more, one fold is enough to judge a head on


@dataclass(frozen=True, slots=True)
class Decision:
    is_kept: bool
    reason: str


@dataclass(frozen=True, slots=True)
class Tuned:
    weights: Decision
    head: Decision
    rows: list[Row]
    last_loss: float | None  # None if no step was taken
    v_iou: float | None  # of what was kept, on the validation labels; None if they have no boxes


def is_fine_tuning(config: TrainingConfig) -> bool:
    """Has a run on labels an answer to start from? With evidence, an untrained model has one."""
    has_start = config.start_from or config.model.evidence
    is_labelled = config.labels or config.vidstg
    return bool(has_start and is_labelled) and not is_earlier_run(Path(config.output))


class FineTuning:
    def __init__(self, config: TrainingConfig, provider: RegionProvider) -> None:
        self._config = config
        self._report: Report = lambda *_: None
        self._splits = splits = load_splits(config, provider)
        self._best = Path(config.output, BEST)
        start = load_checkpoint(named_checkpoint(config.start_from)) if config.start_from else None
        has_evidence = (start.config if start else config.model).evidence
        labelled = training_data(splits, config, only_tubes=has_evidence)
        model = starting_model(config, labelled.words, appearance=labelled.appearance, trust=1.0)
        self._start = start or deepcopy(model).eval()
        self._start.config = self._start.config.model_copy(update={"stride": model.config.stride})
        torch.set_num_threads(max(torch.get_num_threads() - config.schedule.workers, 1))
        data, schedule = labelled.data, config.schedule.suited_to(len(labelled.data.scenes))
        self._can_train = bool(data.scenes) and any(c.has_tube for c in splits.validation)
        if not self._can_train:
            data = replace(data, relation_scenes=[])
            schedule = schedule.model_copy(update={"steps": 0})
        self._tries = math.ceil(schedule.steps / schedule.validate_every)
        self._trainer = Trainer(
            model,
            data,
            schedule,
            Path(config.output),
            signature=_signature(config, self._start, splits),
            judge=self._judge,
        )

    def run(self, report: Report) -> Tuned:
        self._report, trainer = report, self._trainer
        if trainer.progress.best_v_iou is None:
            save_checkpoint(self._start, self._best)
        before = self._before
        progress = trainer.run(self._on_step) if self._can_train else trainer.progress
        is_trained = progress.best_v_iou is not None
        model = load_checkpoint(self._best) if is_trained else self._start
        # An earlier run of this command may have finished, and added its head.
        model.config = model.config.model_copy(
            update={"score_heads": self._start.config.score_heads}
        )
        kept = self._outcomes(model, self._splits.validation) if is_trained else before
        on_tubes = Comparison(before, kept, units_of(self._splits.validation))
        head, decision, on_answers = self._tune_score(model, on_tubes, is_trained=is_trained)
        model.config = _with_head(model.config, head)
        save_checkpoint(model, self._best)
        rows = on_answers.rows()
        if is_trained:  # of all the labels, only these are new to the weights
            rows = [r for r in on_tubes.rows() if _is_of_tubes(r)] + [
                r for r in rows if not _is_of_tubes(r)
            ]
        return Tuned(
            self._decision_on_weights(is_trained=is_trained),
            decision,
            rows,
            progress.loss if self._can_train else None,
            _mean(kept.v_iou),
        )

    @cached_property
    def _before(self) -> Outcomes:
        clips = self._splits.validation
        return Outcomes.of(self._score(self._start, clips, "scoring the starting model"))

    def _outcomes(self, model: STGRN, clips: Sequence[LabelledClip]) -> Outcomes:
        return Outcomes.of(self._score(model, clips, "validating"))

    def _judge(self, model: Network) -> Validated:
        assert isinstance(model, STGRN)
        after = self._outcomes(model, self._splits.validation)
        both = Comparison(self._before, after, units_of(self._splits.validation))
        has_gain = both.gains_on_tubes(self._tries) or both.gains_on_answers(self._tries)
        merit = both.whole_gain() if has_gain and not both.has_loss() else None
        return Validated(_mean(after.t_iou), _mean(after.v_iou), merit)

    def _decision_on_weights(self, *, is_trained: bool) -> Decision:
        if not self._can_train:
            return Decision(
                False,
                "both training and validation need labels with boxes, or with a span that is only "
                "part of what is searched",
            )
        if is_trained:
            return Decision(True, "validation showed a gain and no loss")
        count = int((~np.isnan(self._before.tube_fit)).sum())
        return Decision(False, f"validation (n={count}) showed no clear gain without a loss")

    def _tune_score(
        self, model: STGRN, on_tubes: Comparison, *, is_trained: bool
    ) -> tuple[ScoreHead | None, Decision, Comparison]:
        """The head if it is to be kept, and the starting model against all that is kept.

        Each label is answered by a head that has not seen its video. With validation labels of
        their own, those are the comparison, and the others only add to the evidence of a gain.
        """
        splits, config = self._splits, model.config
        given = splits.validation if splits.is_validation_given else []
        clips = [*splits.train, *splits.validation]
        own = len(clips) - len(given)
        folds = np.append(deal(clips[:own], self._config.schedule.seed), [FOLDS] * len(given))
        fold_of = np.repeat(folds, [len(clip.labels) for clip in clips])
        scored = self._score(model, clips, "reading the labels")
        cases, plain = zip(*((case_of(a), outcome_of(a)) for a in scored), strict=True)

        def fitted_without(*left_out: int) -> ScoreHead | None:
            self._report(0, "fitting the score")
            used = [n for n, case in enumerate(cases) if case and fold_of[n] not in left_out]
            return fit_head([cases[n] for n in used], fold_of[used].tolist())

        head, answers = fitted_without(FOLDS), np.array(plain)
        judged = [*range(FOLDS if own <= _CROSS_VALIDATED else 1), FOLDS]
        for fold in np.intersect1d(judged, folds).tolist() if head else ():
            model.config = _with_head(
                config, head if fold == FOLDS else fitted_without(fold, FOLDS)
            )
            held = [clip for clip, its in zip(clips, folds, strict=True) if its == fold]
            answers[fold_of == fold] = list(map(outcome_of, self._score(model, held, "validating")))
        model.config = config

        both = Comparison(Outcomes.of_rows(plain), Outcomes.of_rows(list(answers)), units_of(clips))
        is_shown = fold_of == FOLDS if given else np.isin(fold_of, judged)
        shown = both[is_shown]
        decision = _decision_on_head(head, both[np.isin(fold_of, judged)], shown, any(cases))
        before = shown.before
        if is_trained:
            seen = [c for c, fold in zip(clips, folds, strict=True) if fold in judged]
            before = on_tubes.before if given else self._outcomes(self._start, seen)
        after = shown.after if decision.is_kept else shown.before
        return head if decision.is_kept else None, decision, Comparison(before, after, shown.units)

    def _score(
        self, model: STGRN, clips: Sequence[LabelledClip], words: str
    ) -> Iterator[ScoredLabel]:
        def counted() -> Iterable[LabelledClip]:
            for done, clip in enumerate(clips):
                self._report(done / len(clips), f"{words}: {done:,}/{len(clips):,} clips")
                yield clip

        return score_labels(as_grounder(model), counted())

    def _on_step(self, progress: TrainingProgress) -> None:
        total = self._trainer.total_steps
        self._report(progress.step / total, progress.in_words(total))


def _decision_on_head(
    head: ScoreHead | None, judged: Comparison, shown: Comparison, has_cases: bool
) -> Decision:
    if not has_cases:
        return Decision(
            False, "it takes a model with evidence, and labels on things that the detector saw"
        )
    is_present = shown.before.is_present
    if head is None or is_present.all() or not is_present.any():
        return Decision(False, "both training and validation need labels of yes and of no")
    has_gain = judged.gains_on_answers() or judged.gains_on_scores()
    if has_gain and shown.has_more_right() and not shown.has_loss():
        return Decision(True, "validation showed a gain and no loss")
    return Decision(False, f"validation (n={len(is_present)}) showed no clear gain without a loss")


def _with_head(config: ModelConfig, head: ScoreHead | None) -> ModelConfig:
    return (
        config.model_copy(update={"score_heads": (*config.score_heads, head)}) if head else config
    )


def _is_of_tubes(row: Row) -> bool:
    return row.figure in ("m_tIoU", "m_vIoU")


def _mean(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _signature(config: TrainingConfig, start: STGRN, splits: Splits) -> str:
    """Of the settings, the starting model and the labels, since what was kept depends on all."""
    may_change = {"output": True, "regions": {"index", "address"}, "schedule": {"workers"}}
    settings = config.model_dump_json(exclude=may_change)  # type: ignore[arg-type]
    given = sorted(config.schedule.model_fields_set - {"workers"})
    digest = hashlib.sha256(f"{settings} {given} {start.config.model_dump_json()}".encode())
    if config.start_from:
        digest.update(sha256_of(named_checkpoint(config.start_from)).encode())
    for clip in (*splits.train, *splits.validation):
        for label in clip.labels:
            told = label.video, label.sentence, label.range_s, label.span_s, label.boxes.tolist()
            digest.update(repr(told).encode())
    return digest.hexdigest()
