"""A vision-language model from the hub or a folder, run in this process by transformers."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL.Image import Image
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from grounding.errors import InputError
from grounding.extractors.hub import ModelFiles, open_model
from grounding.query.verifying.chat import TOP_TOKENS, VerifierError, yes_against_no

_REPLY_TOKENS = 12


def model_files(name: str) -> ModelFiles:
    files = open_model(name)
    if files.model_type not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        raise files.unsupported("a verifier", "a vision-language model that transformers has")
    return files


class LocalModel:
    def __init__(self, name: str, threads: int = 0) -> None:
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        torch.set_num_threads(threads or torch.get_num_threads())
        files = model_files(name)
        folder, device = files.download(), "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._processor = transformers.AutoProcessor.from_pretrained(  # type: ignore[no-untyped-call]
                folder, trust_remote_code=False
            )
            model: Any = transformers.AutoModelForImageTextToText.from_pretrained(
                folder, trust_remote_code=False, use_safetensors=True, dtype=_fastest_type(device)
            )
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"cannot load the verifier {name}: {error}") from error
        self._model = model.to(device).eval()
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            # Tiles would cost up to 17 times as much, and one of the pictures is a close crop.
            self._processor.image_processor.do_image_splitting = False

    def log_odds(self, pictures: Sequence[Image], question: str) -> float:
        logits = self._generate(pictures, question, 1).logits[0][0]
        values, ids = logits.float().log_softmax(-1).topk(TOP_TOKENS)
        tokens = self._processor.tokenizer.convert_ids_to_tokens(ids.tolist())
        return yes_against_no(zip(tokens, values.tolist(), strict=True))

    def reply(self, pictures: Sequence[Image], question: str) -> str:
        made = self._generate(pictures, question, _REPLY_TOKENS)
        new = made.sequences[0, -len(made.logits) :]
        return str(self._processor.decode(new, skip_special_tokens=True))

    def _generate(self, pictures: Sequence[Image], question: str, tokens: int) -> Any:
        for special in self._processor.tokenizer.get_added_vocab():  # a user's text stays text
            question = question.replace(special, " ") if special.strip() else question
        content: list[dict[str, Any]] = [{"type": "image", "image": p} for p in pictures]
        try:
            inputs = self._processor.apply_chat_template(
                [{"role": "user", "content": [*content, {"type": "text", "text": question}]}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            )
            return self._model.generate(
                **inputs.to(self._model.device, dtype=self._model.dtype),
                max_new_tokens=tokens,
                do_sample=False,
                output_logits=True,
                return_dict_in_generate=True,
            )
        except (RuntimeError, ValueError) as error:
            raise VerifierError(f"the verifier failed: {error}") from error


def _fastest_type(device: str) -> torch.dtype:
    """BF16 is far slower than FP32 where it has to be emulated."""
    if device == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bf16 = any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)
    return torch.bfloat16 if has_bf16 else torch.float32
