"""The training loop: the relation classifier, then STGRN. A killed run resumes where it was."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from tensorboardX import SummaryWriter
from torch.utils.data import DataLoader

from grounding.errors import GroundingError, InputError
from grounding.io.files import write_whole
from grounding.io.ownership import require_replaceable
from grounding.io.storage import Location
from grounding.stgrn.checkpoint import save_checkpoint
from grounding.stgrn.config import FEATURES_VERSION
from grounding.stgrn.network.model import STGRN, Network
from grounding.training.batches import relation_batch
from grounding.training.config import Schedule
from grounding.training.examples import Scene
from grounding.training.steps import GROUNDING, Objective, relation_loss

BEST, LAST, _STATE = "best.safetensors", "last.safetensors", "state.safetensors"
# A run of version 1 has no judge and no labels without boxes. It stays so when it resumes.
_STATE_VERSION = "2"
_STATE_SIGNATURE = rb'.{8}\{"__metadata__":.*"standing":'
_SAVE_EVERY_S = 60.0
_WARM_UP_STEPS = 30
_RUN = 8  # scenes are shuffled in runs, since neighbours are alike in length


@dataclass(slots=True)
class TrainingProgress:
    """How far training has come. Relation steps are counted first."""

    step: int = 0
    loss: float = math.nan
    v_iou: float | None = None
    best_v_iou: float | None = None  # the merit of `BEST`

    def in_words(self, total_steps: int) -> str:
        words = f"step {self.step}/{total_steps}, loss {self.loss:.3f}"
        return words + ("" if self.v_iou is None else f", validation m_vIoU {self.v_iou:.3f}")


@dataclass(frozen=True, slots=True)
class Validated:
    t_iou: float | None
    v_iou: float | None  # None where no label has boxes
    merit: float | None  # the weights of the highest are the best; None for those not to be kept


@dataclass(frozen=True, slots=True)
class TrainingData:
    scenes: Sequence[Scene]
    relation_scenes: Sequence[Scene]
    validation: Sequence[Scene]


def features_in_use(folder: Path) -> int:
    """The version of the features that a run there began with; for a new run, the present one."""
    try:
        with safe_open(folder / _STATE, "pt") as file:
            return int((file.metadata() or {}).get("features_version", 1))
    except (OSError, SafetensorError):
        return FEATURES_VERSION


def is_earlier_run(folder: Path) -> bool:
    """Is there a run with version 1 of the state?"""
    try:
        with safe_open(folder / _STATE, "pt") as file:
            return bool((file.metadata() or {}).get("format_version") == "1")
    except (OSError, SafetensorError):
        return False


class Trainer:
    def __init__(
        self,
        model: Network,
        data: TrainingData,
        schedule: Schedule,
        folder: Path,
        *,
        signature: str,
        objective: Objective = GROUNDING,
        judge: Callable[[Network], Validated] | None = None,
    ) -> None:
        """`signature` identifies the run, so that another's state is never resumed.

        A `judge` validates in place of the objective's measure.
        """
        self._judge, self._version = judge, _STATE_VERSION
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model, self._data, self._schedule = model.to(self._device), data, schedule
        self._folder, self._signature, self._objective = folder, signature, objective
        self._optimiser = torch.optim.Adam(model.parameters(), schedule.learning_rate, fused=True)
        self._relation_steps = schedule.relation_steps if data.relation_scenes else 0
        self.total_steps = self._relation_steps + schedule.steps
        self.progress = TrainingProgress()
        if (folder / _STATE).exists():
            self._restore()
            return
        for file in (folder / BEST, folder / LAST):
            if file.exists():
                raise InputError(
                    f"{file} is not of this training run, so it is left alone. Choose another "
                    "output folder."
                )
        self._save()  # from now on the folder is known to be this run's

    def run(self, report: Callable[[TrainingProgress], None]) -> TrainingProgress:
        progress, saved_at = self.progress, time.monotonic()
        with SummaryWriter(
            str(self._folder / "tensorboard"), purge_step=progress.step + 1
        ) as curves:
            for name, rate, loss_of in self._steps():
                progress.loss = self._descend(loss_of, rate)
                progress.step += 1
                curves.add_scalar(f"loss/{name}", progress.loss, progress.step)
                done, last = progress.step - self._relation_steps, progress.step == self.total_steps
                if last or (done > 0 and done % self._schedule.validate_every == 0):
                    self._validate(curves)
                if last or time.monotonic() - saved_at > _SAVE_EVERY_S:
                    self._save()
                    saved_at = time.monotonic()
                report(progress)
        return progress

    def _steps(self) -> Iterator[tuple[str, float, Callable[[], torch.Tensor]]]:
        schedule, model, first = self._schedule, self._model, self._relation_steps
        steps = range(self.progress.step, first)
        for _, batch in self._batches(self._data.relation_scenes, steps, relation_batch):
            assert isinstance(model, STGRN)
            yield "relations", schedule.relation_learning_rate, partial(relation_loss, model, batch)
        steps = range(max(self.progress.step - first, 0), schedule.steps)
        for step, batch in self._batches(self._data.scenes, steps, self._objective.collate):
            share = (
                min((step + 1) / _WARM_UP_STEPS, 1 - step / schedule.steps)
                if schedule.anneal
                else 1
            )
            loss_of = partial(self._objective.loss, model, batch, schedule.loss)
            yield "grounding", schedule.learning_rate * share, loss_of

    def _batches(
        self, scenes: Sequence[Scene], steps: range, collate: Callable[..., Any]
    ) -> Iterator[tuple[int, Any]]:
        """A step's batch depends on the seed and the step alone."""
        if not steps:
            return
        size, seed = self._schedule.scenes_per_batch, self._schedule.seed
        runs = np.split(np.arange(len(scenes)), range(_RUN, len(scenes), _RUN))
        epochs = [
            runs[run]
            for epoch in range(math.ceil(steps.stop * size / len(scenes)))
            for run in np.random.default_rng([seed, epoch]).permutation(len(runs))
        ]
        order = np.concatenate(epochs)[: steps.stop * size].reshape(-1, size)
        loader = DataLoader(
            scenes,  # type: ignore[arg-type, var-annotated]
            batch_sampler=order[steps.start :].tolist(),
            collate_fn=partial(collate, config=self._model.config),
            num_workers=self._schedule.workers,
        )
        yield from zip(steps, loader, strict=True)

    def _descend(self, loss_of: Callable[[], torch.Tensor], rate: float) -> float:
        self._model.train()
        # bfloat16 has FP32's range, so the loss needs no scaling.
        mixed = self._device == "cuda" and torch.cuda.is_bf16_supported()
        with torch.autocast(self._device, torch.bfloat16, enabled=mixed):
            loss = loss_of()
        if not loss.isfinite():
            raise GroundingError(
                f"the loss is {loss.item()} at step {self.progress.step}. Lower the learning rate."
            )
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0, foreach=True)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        return float(loss.item())

    def _validate(self, curves: SummaryWriter) -> None:
        progress, model = self.progress, self._model.eval()
        result = (self._judge or self._measure)(model)
        for name, value in (("m_tIoU", result.t_iou), ("m_vIoU", result.v_iou)):
            if value is not None:
                curves.add_scalar(f"validation/{name}", value, progress.step)
        progress.v_iou, best = result.v_iou, progress.best_v_iou
        save_checkpoint(model, self._folder / LAST)
        if result.merit is not None and (best is None or result.merit > best):
            progress.best_v_iou = result.merit
            save_checkpoint(model, self._folder / BEST)
        self._save()

    def _measure(self, model: Network) -> Validated:
        t_ious, v_ious = self._objective.measure(model, self._data.validation).T
        t_iou = float(t_ious.mean())
        v_iou = None if np.isnan(v_ious).all() else float(np.nanmean(v_ious))
        return Validated(t_iou, v_iou, t_iou if v_iou is None else v_iou)

    def _save(self) -> None:
        tensors = {f"model/{name}": value for name, value in self._model.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
        header = {
            "format_version": self._version,
            "signature": self._signature,
            "features_version": str(self._model.config.features_version),
            "standing": json.dumps(asdict(self.progress)),
        }
        write_whole(
            self._folder / _STATE,
            save({n: t.cpu().contiguous() for n, t in tensors.items()}, header),
        )

    def _restore(self) -> None:
        weights: dict[str, torch.Tensor] = {}
        moments: dict[int, dict[str, torch.Tensor]] = {}
        require_replaceable(Location.parse(self._folder / _STATE), _STATE_SIGNATURE)
        with safe_open(self._folder / _STATE, "pt") as file:
            header = file.metadata()
            if header["signature"] != self._signature:
                raise InputError(
                    f"{self._folder} holds a training run with other settings or data. Choose "
                    "another folder; to start from its weights, name its checkpoint as "
                    "`start_from`."
                )
            for key in file.keys():  # noqa: SIM118
                owner, *names = key.split("/")
                if owner == "model":
                    weights[names[0]] = file.get_tensor(key)
                else:
                    moments.setdefault(int(names[0]), {})[names[1]] = file.get_tensor(key)
        self._version = header["format_version"]
        self._model.load_state_dict(weights)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self.progress = TrainingProgress(**json.loads(header["standing"]))
