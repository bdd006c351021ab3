import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.jobs.actors.sizing import model_threads


@pytest.mark.parametrize(
    ("cpus_by_node", "threads"),
    [([2], 2), ([0, 16], 8), ([0, 12, 12], 6), ([0.5, 4], 4), ([0, 16, 4], 4), ([0, 1.5], 1)],
)
def test_the_nodes_that_can_hold_a_model_actor_decide_its_threads(cpus_by_node, threads):
    assert model_threads(cpus_by_node) == threads


@pytest.mark.parametrize("cpus_by_node", [[], [0], [0, 0.5]])
def test_no_size_is_chosen_before_the_first_worker_joins(cpus_by_node):
    assert model_threads(cpus_by_node) is None


@given(st.lists(st.integers(1, 256), min_size=1))
def test_a_model_actor_fits_every_worker_and_is_not_needlessly_small(workers):
    most = min(*workers, 8)
    assert most / 2 <= model_threads([0, *workers]) <= most
