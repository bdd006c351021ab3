"""The pretrained models that an export writes itself, and what a bundle keeps of each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import nn

from grounding.bundles.manifest import (
    EVERYDAY,
    TOKEN_TABLE,
    TOKENIZER,
    VIEW_TOKENIZER,
    Bundle,
    GraphName,
)
from grounding.bundles.shapes import ModelSizes
from grounding.bundles.texts import view_encoder
from grounding.engines.pytorch import Torch
from grounding.extractors.pretrained import Detector, ViewModel
from grounding.extractors.siglip.everyday import embed_everyday
from grounding.extractors.siglip.identity import VIEW_MODEL


@dataclass(frozen=True, slots=True)
class OwnModels:
    """Each is None if it is copied from another bundle."""

    detector: Detector | None
    views: ViewModel | None

    @property
    def sizes(self) -> ModelSizes:
        sizes = ModelSizes()
        if self.detector and self.detector.tokenizer:
            sizes = replace(sizes, vocabulary=self.detector.tokenizer.get_vocab_size())
        if views := self.views:
            tokens = views.tokens, views.token_table.shape[1]
            sizes = replace(sizes, view_px=views.side_px, view_tokens=tokens)
        return sizes

    def modules(self) -> dict[GraphName, nn.Module]:
        modules: dict[GraphName, nn.Module | None] = {}
        if self.detector:
            modules |= {"detector": self.detector.network, "text": self.detector.text}
        if self.views:
            modules |= {"views": self.views.views, "sentences": self.views.sentences}
        return {name: module for name, module in modules.items() if module is not None}

    def described(self, donor: Bundle | None) -> dict[str, Any]:
        """The keys of a manifest that say which models it has."""
        keys = ("detector", "classes", "region_width", "view_model", "view_scale")
        values = {key: getattr(donor.manifest, key) for key in keys} if donor else {}
        if own := self.detector:
            values |= {"detector": own.identity, "classes": own.classes, "region_width": own.width}
        if self.views:
            values |= {"view_model": self.views.identity, "view_scale": self.views.scale}
        return values

    def write_texts(self, bundle: Bundle) -> None:
        """The files that encode text, besides the graphs."""
        if self.detector and self.detector.tokenizer:
            self.detector.tokenizer.save(str(bundle.folder / TOKENIZER))
        if views := self.views:
            (bundle.folder / VIEW_TOKENIZER).write_bytes(views.tokenizer)
            np.save(bundle.folder / TOKEN_TABLE, views.token_table.half().numpy())
            if views.identity != VIEW_MODEL:
                everyday = embed_everyday(view_encoder(bundle, Torch(views.sentences)))
                np.save(bundle.folder / EVERYDAY, everyday)
