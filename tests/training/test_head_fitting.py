import numpy as np

from grounding.stgrn.graph.linking import link
from grounding.stgrn.score_head import FEATURES, Weights, added_logits, mean_features
from grounding.training.head_fitting import Case, fit_head
from tests.builders import random_regions, with_views


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def test_the_features_that_are_fitted_give_the_logits_that_jobs_add():
    rng, views = np.random.default_rng(0), link(with_views(random_regions(12))).views
    assert 0 < views.at_regions.is_viewed.mean() < 1
    terms, width = rng.normal(size=(12, 4, 7)), views.frames.shape[1]
    weights = Weights(*(rng.normal(size=size) for size in (7, width, width)))
    frames, regions = np.arange(12), rng.integers(4, size=12)
    np.testing.assert_allclose(
        mean_features(views, terms, frames, regions) @ np.concatenate(weights),
        added_logits(weights, views, terms)[frames, regions].mean(),
        atol=1e-5,
    )


def test_many_sentences_teach_new_ones_of_their_topics_and_no_others():
    """Each of 400 sentences has one label. In each topic, a different view says yes."""
    rng = np.random.default_rng(0)
    topics = unit(rng.normal(size=(5, 768)))

    def case(topic, is_present):
        features = np.zeros(FEATURES, np.float32)
        features[0], features[10 + topic] = 1, 0.4 * is_present
        sentence = unit(topics[topic] + 0.15 * unit(rng.normal(size=768)))
        return Case(sentence, features, 1.0, is_present)

    head = fit_head([case(n % 4, n % 3 == 0) for n in range(400)], np.arange(400) // 200)
    new = [case(topic, is_present) for topic in range(4) for is_present in (True, False)]
    logits = [c.logit + c.features @ head.weights_for(c.sentence) for c in new]
    assert [logit > 0 for logit in logits] == [c.is_present for c in new]
    assert not head.weights_for(case(4, True).sentence).any()
