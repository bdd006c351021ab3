"""Every network that the tables need, and training one by the product's own loop."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from benchmarks.baselines.dvsa import Dvsa
from benchmarks.baselines.encoders import Average, Lstm, NetVlad
from benchmarks.baselines.grounder import GroundeR
from benchmarks.baselines.lnet import LNet
from benchmarks.baselines.reconstruction import Reconstruction
from benchmarks.baselines.stpr import Stpr
from benchmarks.baselines.tall import Tall
from benchmarks.baselines.when import WHEN
from benchmarks.baselines.where import WHERE
from benchmarks.baselines.wsstg import Wsstg
from benchmarks.baselines.zhou import Zhou
from benchmarks.paper_tables.data import Data
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.network.model import Network
from grounding.training.loop import BEST, LAST, Trainer
from grounding.training.starting import starting_model
from grounding.training.steps import GROUNDING, Objective

SUBGRAPHS = [chosen for count in (1, 2) for chosen in combinations(ModelConfig().subgraphs, count)]
ENCODERS = {"Avg": Average, "NetVLAD": NetVlad, "LSTM": Lstm}
_PLAIN = {"query": "gru"}


@dataclass(frozen=True, slots=True)
class Method:
    switches: Mapping[str, Any] = field(default_factory=dict)  # of the model's config
    baseline: Callable[[ModelConfig], Network] | None = None  # else it is STGRN
    objective: Objective = GROUNDING
    supplement: bool = False  # trained without boxes, on 30 proposals a frame
    seed: int = 0


METHODS = {
    **{f"layers-{count}": Method({"layers": count}) for count in (5, 4, 3, 1)},
    "stgrn": Method(),
    **{f"seed-{seed}": Method(seed=seed) for seed in (1, 2)},
    "gcn": Method({"explicit": "gcn"}),
    "gat": Method({"explicit": "gat"}),
    "gru": Method(_PLAIN),
    **{"+".join(chosen): Method({"subgraphs": chosen}) for chosen in SUBGRAPHS},
    "TALL": Method(_PLAIN, Tall, WHEN),
    "L-Net": Method(_PLAIN, LNet, WHEN),
    "L-Net-entity": Method({}, LNet, WHEN),
    "GroundeR": Method(_PLAIN, GroundeR, WHERE),
    "STPR": Method(_PLAIN, Stpr, WHERE),
    "WSSTG": Method(_PLAIN, Wsstg, WHERE),
    "WSSTG-entity": Method({}, Wsstg, WHERE),
    **{
        f"{name}-{kind}": Method({}, partial(network, encoder=encoder), WHERE, supplement=True)
        for name, network in (("DVSA", Dvsa), ("GroundeR", Reconstruction))
        for kind, encoder in ENCODERS.items()
    },
    "Zhou": Method({}, Zhou, WHERE, supplement=True),
}


def trained(method: Method, data: Data, folder: Path) -> Any:
    """Training resumes from `folder`; once it is done, this only loads the weights."""
    config = data.config
    schedule = config.schedule.model_copy(update={"seed": config.schedule.seed + method.seed})
    config = config.model_copy(
        update={"model": config.model.model_copy(update=method.switches), "schedule": schedule}
    )
    model: Any = starting_model(config, data.words, appearance=data.appearance, trust=1.0)
    scenes = data.training
    if method.baseline or "explicit" not in model.config.subgraphs:
        scenes = replace(scenes, relation_scenes=[])
    if method.baseline:  # it starts from the same word vectors
        words, model = model.sentences.embedding, method.baseline(model.config)
        model.sentences.embedding = words
    signature = hashlib.sha256(f"{config} {len(scenes.scenes)}".encode()).hexdigest()
    trainer = Trainer(
        model, scenes, schedule, folder, signature=signature, objective=method.objective
    )
    trainer.run(lambda _: None)
    # Choosing the best checkpoint would use boxes.
    model.load_state_dict(load_file(folder / (LAST if method.supplement else BEST)))
    return model.eval()
