"""The last check of an engine on a GPU: on a sample clip it must give the CPU's tubes."""

from dataclasses import dataclass, replace

from grounding.bundles.loading import Models, load_models
from grounding.bundles.manifest import Bundle
from grounding.bundles.texts import load_text_encoders
from grounding.choices import EngineName, Preset
from grounding.errors import GroundingError
from grounding.extractors.extraction import extract_in_process
from grounding.language.reading import read_sentence
from grounding.query.path import answer_in_process
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.tubes.joining import TubeLimits, tube_iou
from grounding.stgrn.tubes.values import Tube
from grounding.video.presets import SAMPLINGS
from grounding.video.reader import VideoReader
from grounding.video.samples import sample_clip
from grounding.video.sampling import Sampler
from grounding.video.values import Sampling

_CLIP, _SENTENCES = "carphone_pristine.mp4", ("a man in a suit", "an elephant")
_LEAST_IOU, _MOST_SCORE_CHANGE = 0.7, 0.2
_LIMITS = TubeLimits()


@dataclass(frozen=True, slots=True)
class TubeCheck:
    """It is made once, where the text encoders are, and sent to each model actor."""

    sampling: Sampling
    encoded: list[EncodedSentence]
    expected: list[Tube]

    @classmethod
    def on_cpu(cls, bundle: Bundle, *, training_free: bool) -> "TubeCheck":
        fast = SAMPLINGS[Preset.FAST]
        sampling = replace(fast, patches=min(fast.patches, bundle.manifest.max_patches))
        encoded = encode_sentences(list(map(read_sentence, _SENTENCES)), load_text_encoders(bundle))
        models = load_models(bundle, EngineName.ONNX_CPU, training_free=training_free)
        return cls(sampling, encoded, _best_tubes(models, sampling, encoded))

    def __call__(self, models: Models) -> None:
        try:
            tubes = _best_tubes(models, self.sampling, self.encoded)
        except GroundingError:
            raise
        except Exception as error:  # outputs that make no sense can break any later stage
            raise GroundingError(f"it gives no tubes on a sample clip ({error!r})") from error
        for sentence, got, expected in zip(_SENTENCES, tubes, self.expected, strict=True):
            overlap = tube_iou(got, expected)
            is_placed = overlap >= _LEAST_IOU or expected.score < _LIMITS.threshold
            if not (is_placed and abs(got.score - expected.score) <= _MOST_SCORE_CHANGE):
                raise GroundingError(
                    f'its tube for "{sentence}" in a sample clip is not the CPU\'s: the score is '
                    f"{got.score:.2f} against {expected.score:.2f}, and the IoU {overlap:.2f}"
                )


def _best_tubes(models: Models, sampling: Sampling, encoded: list[EncodedSentence]) -> list[Tube]:
    with sample_clip(_CLIP).open("rb") as file, VideoReader(file) as reader:
        chunks = extract_in_process(
            Sampler(reader, sampling), sampling, models.detector, models.viewer
        )
        found = answer_in_process(chunks, encoded, models.grounder, _LIMITS)
    return [tubes[0] for tubes in found]
