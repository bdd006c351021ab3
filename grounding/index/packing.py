"""A chunk's arrays as bytes: safetensors, compressed, inside a safetensors file of its own.

Frames that share their regions take room once, since the compression finds the repeats.
"""

import numpy as np
import pyarrow as pa
from safetensors.numpy import load, save

from grounding.engines.base import Arrays
from grounding.regions import EMBEDDING_LEVELS, VECTORS, quantise, unit_vectors

_LEVEL = 5  # of zstd


def pack(arrays: Arrays) -> bytes:
    """Nothing is lost: vectors are stored as whole numbers only if they were rounded to them."""
    arrays = dict(arrays)
    for name in arrays.keys() & VECTORS:
        levels = quantise(arrays[name], EMBEDDING_LEVELS)
        if np.array_equal(unit_vectors(levels), arrays[name]):
            arrays[name] = levels
    plain = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    packed = np.frombuffer(pa.Codec("zstd", _LEVEL).compress(plain), np.uint8)
    return bytes(save({"zstd": packed, "size_bytes": np.array([len(plain)])}))


def unpack(data: bytes) -> Arrays:
    """Chunks of format versions 1 and 2 hold their arrays as they are."""
    arrays = load(data)
    if "zstd" in arrays:
        arrays = load(
            pa.decompress(arrays["zstd"], int(arrays["size_bytes"][0]), "zstd", asbytes=True)
        )
    return {
        name: unit_vectors(values) if name in VECTORS and values.dtype == np.int8 else values
        for name, values in arrays.items()
    }
