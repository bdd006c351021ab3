import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from grounding.engines.merging import Merged


class Doubler:
    def __init__(self):
        self.batches = []

    def run(self, inputs, outputs=()):
        self.batches.append(len(inputs["x"]))
        time.sleep(0.05)
        if (inputs["x"] < 0).any():
            raise ValueError("negative")
        return {"y": 2 * inputs["x"]}


def test_calls_of_one_shape_share_batches_and_each_gets_its_own_rows():
    engine = Doubler()
    merged = Merged(engine, 64, threading.Lock())
    given = [np.full((1 + n % 16, 3 + n % 2), n) for n in range(40)]
    with ThreadPoolExecutor(40) as pool:
        results = list(pool.map(lambda x: merged.run({"x": x})["y"], given))
    np.testing.assert_equal(results, [2 * x for x in given])
    assert 32 < max(engine.batches) <= 64
    assert sum(engine.batches) == sum(map(len, given))


def test_an_error_reaches_the_caller_and_the_next_call_runs():
    merged = Merged(Doubler(), 64, threading.Lock())
    with pytest.raises(ValueError, match="negative"):
        merged.run({"x": np.array([-1])})
    assert merged.run({"x": np.array([1])})["y"] == 2
