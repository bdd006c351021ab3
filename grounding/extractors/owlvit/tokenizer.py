"""CLIP's byte-pair tokenizer, built from the two files that the published model has."""

from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

from grounding.extractors.hub import fetch
from grounding.extractors.owlvit.identity import DETECTOR

_TOKENS = 16
_START, _END = "<|startoftext|>", "<|endoftext|>"
_PIECES = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"


def published_tokenizer() -> Tokenizer:
    return build_tokenizer(fetch(DETECTOR, "vocab.json"), fetch(DETECTOR, "merges.txt"))


def tokenizer_in(folder: Path) -> Tokenizer:
    """transformers now saves one file in place of the two."""
    if (folder / "merges.txt").exists():
        return build_tokenizer(folder / "vocab.json", folder / "merges.txt")
    return _padded(Tokenizer.from_file(str(folder / "tokenizer.json")))


def build_tokenizer(vocab: Path, merges: Path) -> Tokenizer:
    tokenizer = Tokenizer(
        models.BPE.from_file(str(vocab), str(merges), end_of_word_suffix="</w>", unk_token=_END)
    )
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_PIECES), behavior="removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{_START} $A {_END}",
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in (_START, _END)],
    )
    return _padded(tokenizer)


def _padded(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.enable_truncation(_TOKENS)
    tokenizer.enable_padding(pad_id=0, pad_token="!")
    return tokenizer
