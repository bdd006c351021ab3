import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

from grounding.index.packing import pack, unpack
from grounding.regions import EMBEDDING_LEVELS, arrays_of, quantise, unit_vectors


@given(st.integers(0, 1000), st.booleans())
def test_arrays_come_back_bit_for_bit(seed, is_rounded):
    vectors = np.random.default_rng(seed).standard_t(3, (3, 4, 32)).astype(np.float16)
    if is_rounded:
        vectors = unit_vectors(quantise(vectors, EMBEDDING_LEVELS))
    arrays = {"embeddings": vectors, "times_s": np.array([np.nan, 1 / 3])}
    for data in (pack(arrays), save(arrays)):
        got = unpack(data)
        assert {n: v.tobytes() for n, v in got.items()} == {
            n: v.tobytes() for n, v in arrays.items()
        }


def test_real_regions_take_a_third_of_their_size_and_repeats_next_to_nothing(bikes_regions):
    arrays = arrays_of(bikes_regions)
    size = len(pack(arrays))
    assert size < 0.35 * len(save(arrays))
    assert len(pack({name: values.repeat(3, 0) for name, values in arrays.items()})) < 1.1 * size


def test_a_zero_vector_stays_zero_beside_others():
    vectors = np.array([[0, 0], [3, -4]], np.float16)
    with np.errstate(all="raise"):
        got = unit_vectors(quantise(vectors, 4))
    assert got.tolist() == np.array([[0, 0], [0.6, -0.8]], np.float16).tolist()
