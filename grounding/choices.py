"""The named choices of the command line. It imports nothing heavy, so that --help is quick."""

from enum import StrEnum


class Preset(StrEnum):
    FAST = "fast"
    BALANCED = "balanced"
    ACCURATE = "accurate"


class EngineName(StrEnum):
    AUTO = "auto"
    ONNX_CPU = "onnx-cpu"
    ONNX_CUDA = "onnx-cuda"
    TENSORRT = "tensorrt"
    TORCH = "torch"


class Decoder(StrEnum):
    AUTO = "auto"
    NVDEC = "nvdec"
    PYAV = "pyav"
    DECORD = "decord"


class Keep(StrEnum):
    ALL = "all"
    FOUND = "found"


TRAINING_FREE = "training-free"


class Grouping(StrEnum):
    DAY = "day"
    HOUR = "hour"
    FOLDER = "folder"
