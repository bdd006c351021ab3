"""How far STGRN's heads are trusted, chosen on videos that it was not trained on."""

from collections.abc import Sequence

from grounding.stgrn.network.model import STGRN, Network
from grounding.training.examples import Scene
from grounding.training.loop import Validated
from grounding.training.validation import as_grounder, measure

_TRUSTS = (0.0, 0.25, 0.5, 1.0)  # 0 is the evidence's own answer, so none worse is kept


class TrustJudge:
    """Validates at each trust, and leaves the model with the best. Training ignores it."""

    def __init__(self, scenes: Sequence[Scene], max_trust: float = 1.0) -> None:
        self._scenes = scenes
        self._trusts = sorted({min(trust, max_trust) for trust in _TRUSTS})

    def __call__(self, model: Network) -> Validated:
        assert isinstance(model, STGRN)
        config, figures = model.config, {}
        for trust in self._trusts:
            model.config = config.model_copy(update={"trust": trust})
            figures[trust] = measure(as_grounder(model), self._scenes).mean(0).tolist()
        best = max(self._trusts, key=lambda trust: figures[trust][1])  # of equals, the least
        model.config = config.model_copy(update={"trust": best})
        t_iou, v_iou = figures[best]
        return Validated(t_iou, v_iou, v_iou)
