"""The shape of an STGRN. It is stored in checkpoints and bundles, and needs no PyTorch."""

from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from grounding.errors import InputError
from grounding.geometry import Floats
from grounding.regions import LogitScale
from grounding.stgrn.score_head import ScoreHead
from grounding.stgrn.tubes.spans import CLIP_WIDTHS

# VidOR's predicates. The relation classifier's last class is "none"; in the explicit subgraph
# that label's place is taken by the self-loop.
PREDICATES = tuple(
    """above away behind beneath in_front_of inside next_to towards bite carry caress chase clean
    close cut drive feed get_off get_on grab hit hold hold_hand_of hug kick kiss knock lean_on lick
    lift open pat play(instrument) point_to press pull push release ride shake_hand_with shout_at
    smell speak_to squeeze throw touch use watch wave wave_hand_to""".split()
)
LABELS = len(PREDICATES) + 1
NO_RELATION = SELF_LOOP = len(PREDICATES)

# The version of the inputs that `inputs.py` computes. It rises when one is added or changes its
# meaning, since weights that were trained on one version are wrong for another.
FEATURES_VERSION = 3  # 2 added views and logic to the evidence, and 3 the learned parts

Subgraph = Literal["implicit", "explicit", "temporal"]


class ModelConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    width: int = Field(default=32, ge=2, multiple_of=2)  # of a region and of a word; a node is both
    frame_width: int = Field(default=64, ge=2, multiple_of=2)
    word_width: PositiveInt = 32
    layers: PositiveInt = 2  # T
    clip_widths: tuple[PositiveInt, ...] = Field(
        default=CLIP_WIDTHS, min_length=1
    )  # in detected frames
    # The length of the detector's region and frame vectors; 0 leaves them out.
    appearance: int = Field(default=0, ge=0)
    # Take the evidence as input, and add to its own answer's logits. Off, it is the paper's model.
    evidence: bool = True
    # Outside training, what the heads add to the evidence's logits is multiplied by this. A
    # model that was trained on simulation is overconfident on real video.
    trust: float = Field(default=1.0, ge=0, le=1)
    # Set where the model works only at one detection rate: it looks at one sample in this many.
    stride: PositiveInt | None = None
    vocabulary: tuple[str, ...] = ()
    # What it was trained on. The first release recorded none, and had version 1.
    features_version: PositiveInt = Field(default=1, repr=False)
    # One for each round of fine-tuning that changed the score. Their logits are summed.
    score_heads: tuple[ScoreHead, ...] = Field(default=(), repr=False)
    # Set in a bundle's manifest, where the score has been fitted for other pretrained models.
    calibration: LogitScale | None = Field(default=None, repr=False)

    # The paper's ablations. The defaults are its full model.
    subgraphs: tuple[Subgraph, ...] = Field(
        default=("implicit", "explicit", "temporal"), min_length=1
    )
    explicit: Literal["directed", "gcn", "gat"] = "directed"  # the last two are undirected
    query: Literal["entity", "gru"] = "entity"  # eq. 1, or the GRU's last states
    selection: Literal["viterbi", "greedy"] = "viterbi"

    @model_serializer(mode="wrap")
    def _without_empty_additions(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Stored training runs are signed with a config that has no such keys."""
        return {k: v for k, v in dump(self).items() if v or k not in ("score_heads", "calibration")}

    def calibrated(self, logits: Floats) -> Floats:
        return self.calibration.logits(logits) if self.calibration else logits


def require_known_features(config: ModelConfig, where: object) -> None:
    if config.features_version > FEATURES_VERSION:
        raise InputError(
            f"{where} was trained on version {config.features_version} of the features, and this "
            f"release computes up to {FEATURES_VERSION}. Upgrade grounding."
        )
