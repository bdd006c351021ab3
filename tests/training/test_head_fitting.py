import numpy as np
import pytest

from grounding.query.learning.fitting import Example
from grounding.stgrn.evidence.adapter import Adapter, Features, mean_features
from grounding.stgrn.graph.linking import link
from grounding.training.head_fitting import Case, fit_head
from tests.builders import random_regions, with_views


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def test_the_features_that_are_fitted_give_the_logits_that_jobs_add():
    rng, graph = np.random.default_rng(0), link(with_views(random_regions(12)))
    assert 0 < graph.views.at_regions.is_viewed.mean() < 1
    frames, regions = np.arange(12), rng.integers(4, size=12)
    features = mean_features(graph, frames, regions)
    adapter = Adapter(0.3, *(rng.normal(size=len(part)) for part in features[:3]), change=2.0)
    added = adapter.logits(graph)[frames, regions].mean()
    assert Example(True, 0.0, features).adapted_logit(adapter) == pytest.approx(added, abs=1e-5)


def test_many_sentences_teach_new_ones_of_their_topics_and_no_others():
    """Each of 400 sentences has one label. In each topic, a different view says yes."""
    rng = np.random.default_rng(0)
    topics = unit(rng.normal(size=(5, 768)))

    def case(topic, is_present):
        frame = 0.4 * is_present * (np.arange(768) == topic)
        features = Features(frame, np.zeros(768), np.zeros(1), np.zeros(1))
        sentence = unit(topics[topic] + 0.15 * unit(rng.normal(size=768)))
        return Case(sentence, Example(is_present, 1.0, features))

    head = fit_head([case(n % 4, n % 3 == 0) for n in range(400)], np.arange(400) // 200)
    for new in (case(topic, is_present) for topic in range(4) for is_present in (True, False)):
        weights = head.weights_for(new.sentence)
        logit = new.example.logit + weights[0] + weights[7:775] @ new.example.features.frame
        assert (logit > 0) == new.example.is_right
    assert not head.weights_for(case(4, True).sentence).any()
