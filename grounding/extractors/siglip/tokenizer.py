"""The tokenizer of a SigLIP, which pads or cuts every text to one length."""

import re
import string
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

from grounding.extractors.hub import ModelFiles

_END = "</s>"


def padded_tokenizer(files: ModelFiles, tokens: int) -> Tokenizer:
    file = files.folder / "tokenizer.json"
    tokenizer = Tokenizer.from_file(str(file)) if file.exists() else _converted(file.parent)
    pad = files.settings("tokenizer_config.json").get("pad_token") or _END
    pad = pad["content"] if isinstance(pad, dict) else pad
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id(pad), pad_token=pad, length=tokens)
    return tokenizer


def _converted(folder: Path) -> Tokenizer:
    """transformers saves the first SigLIP's only as a SentencePiece model."""
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor(model_file=str(folder / "spiece.model"))
    pieces = [(model.id_to_piece(n), model.get_score(n)) for n in range(len(model))]
    tokenizer = Tokenizer(models.Unigram(pieces, model.unk_id()))
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFKC(),
            normalizers.Lowercase(),
            normalizers.Replace(Regex(f"[{re.escape(string.punctuation)}]"), ""),
            normalizers.Replace(Regex(r"\s+"), " "),
            normalizers.Strip(),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"$A {_END}", special_tokens=[(_END, model.piece_to_id(_END))]
    )
    return tokenizer
