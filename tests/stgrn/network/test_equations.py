"""Each of the paper's equations, written out as a loop."""

from itertools import product

import pytest
import torch
from torch.testing import assert_close

from grounding.stgrn.config import LABELS, NO_RELATION, SELF_LOOP, ModelConfig
from grounding.stgrn.inputs import REGION_FEATURES
from grounding.stgrn.network.localizers import SpatialLocalizer, TemporalLocalizer
from grounding.stgrn.network.model import Prediction
from grounding.stgrn.network.reasoning import ExplicitEdges, Fusion, GraphLayer, TemporalEdges
from grounding.stgrn.network.relations import RelationClassifier, box_vectors
from grounding.stgrn.network.text import BiGRU, SentenceEncoder, Sentences
from grounding.training import losses

N, K, W, V = 4, 3, 4, 8
NODES = list(product(range(N), range(K)))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def attend(logits, values):
    exps = [torch.exp(logit) for logit in logits]
    return sum(e / sum(exps) * value for e, value in zip(exps, values, strict=True))


def test_bigru_reads_no_padding():
    ours, steps = BiGRU(3, 4), torch.randn(1, 6, 3)
    theirs = torch.nn.GRU(3, 2, batch_first=True, bidirectional=True)
    theirs.load_state_dict(
        ours.onward.state_dict()
        | {f"{n}_reverse": v for n, v in ours.backward.state_dict().items()}
    )
    assert_close(ours(steps, torch.tensor([[1, 1, 1, 1, 0, 0]]))[:, :4], theirs(steps[:, :4])[0])


def test_entity_attention_follows_equation_1():
    encoder = SentenceEncoder(ModelConfig(width=W, word_width=5, vocabulary=("a", "b")))
    got = encoder(torch.tensor([[3, 8, 1, 0]]), torch.tensor([1]))
    s = got.words[0, :3]
    gammas = [encoder.entity(s[1]) @ encoder.context(word) for word in s]
    assert_close(got.query[0], torch.cat([s[1], attend(gammas, s)]))


def test_fusion_and_gate_follow_equations_3_and_4():
    fusion, r, s = Fusion(W), torch.randn(1, N, K, W), torch.randn(1, 5, W)
    got = fusion(r, Sentences(s, torch.zeros(1, 5), None))
    for t, i in NODES:
        q = attend(
            [
                fusion.attend(torch.tanh(fusion.region(r[0, t, i]) + fusion.word(word)))
                for word in s[0]
            ],
            s[0],
        )
        assert_close(got[0, t, i], torch.cat([r[0, t, i] * torch.sigmoid(fusion.gate(q)), q]))


def test_convolutions_follow_equations_5_to_9():
    layer, v, b = GraphLayer(ModelConfig(width=V // 2)), torch.randn(N, K, V), torch.rand(N, K, 4)
    labels = torch.where(torch.rand(N, K, K) < 0.5, torch.randint(50, (N, K, K)), NO_RELATION)
    alpha = torch.randn(LABELS).softmax(0)
    edges = torch.randint(K, (N, K, 5))
    for t, step in product(range(N), range(-2, 3)):
        edges[t, :, step + 2] = (
            torch.arange(K) if step == 0 else edges[t, :, step + 2] if 0 <= t + step < N else -1
        )
    explicit, temporal = (
        ExplicitEdges.weigh(labels[None], alpha[None]),
        TemporalEdges.locate(edges[None], 1, 2, v.dtype),
    )
    got = layer(v[None], b[None], explicit, temporal)[0]

    outgoing, incoming, own = layer.explicit.values.weight.chunk(3)
    bias = layer.explicit.label_bias.weight.T
    keys, values = layer.temporal.keys.weight.chunk(3), layer.temporal.values.weight.chunk(3)
    for t, i in NODES:
        u = [layer.implicit.key(torch.cat([v[t, j], b[t, j]])) for j in range(K)]
        eq5 = attend([u[i] @ u[j] for j in range(K)], layer.implicit.value(v[t]))
        eq6 = alpha[SELF_LOOP] * (own @ v[t, i] + bias[SELF_LOOP])
        for j in set(range(K)) - {i}:
            for label, matrix in ((labels[t, i, j], outgoing), (labels[t, j, i], incoming)):
                if label != NO_RELATION:
                    eq6 = eq6 + alpha[label] * (matrix @ v[t, j] + bias[label])
        near = [
            ((s > 0) - (s < 0) + 1, v[t + s, edges[t, i, s + 2]])
            for s in range(-2, 3)
            if 0 <= t + s < N
        ]
        eq8 = attend(
            [layer.temporal.query(v[t, i]) @ (keys[d] @ x) for d, x in near],
            [values[d] @ x for d, x in near],
        )
        assert_close(got[t, i], torch.relu(eq5 + eq6 + eq8 + v[t, i]))


def test_relation_classifier_joins_subject_object_and_union():
    net, r = RelationClassifier(ModelConfig(width=W)), torch.randn(K, REGION_FEATURES)
    boxes = torch.tensor([[0.0, 0, 0.2, 0.2], [0.3, 0.3, 0.5, 0.6], [0.4, 0.1, 0.9, 0.4]])
    union, overlaps = torch.tensor([0, 0, 0.5, 0.6]), torch.tensor([0.04, 0.06, 0.03])
    within = [4 * box / (torch.tensor([0.5, 0.6] * 2) + 1e-3) - 2 for box in boxes[:2]]
    parts = [
        net.subject(torch.cat([box_vectors(boxes[0]), r[0]])),
        net.object(torch.cat([box_vectors(boxes[1]), r[1]])),
        net.union(overlaps @ r / overlaps.sum())
        + net.union_box(torch.cat([box_vectors(union), *within])),
    ]
    got = net(r[None], boxes[None])
    assert got.shape == (1, K, K, 51)
    assert_close(got[0, 0, 1], net.classify(torch.cat(parts).relu()), atol=1e-4, rtol=0)


def test_localizers_follow_equations_10_11_and_14():
    when, where = TemporalLocalizer(V, 2, 6, 8), SpatialLocalizer(V, 6)
    m, query, f, mask = (
        torch.randn(1, N, K, V),
        torch.randn(1, V),
        torch.randn(1, N, 2),
        torch.ones(1, N),
    )
    got = when(m, query, f, mask, torch.zeros(1, N, K))
    pooled = [
        attend([when.attend(torch.tanh(when.node(x) + when.query(query[0]))) for x in frame], frame)
        for frame in m[0]
    ]
    h = when.gru(torch.cat([torch.stack(pooled)[None], f], -1), mask)[0]
    matrix = torch.cat([where.node.weight, where.query.weight, where.frame.weight], 1)[0]
    for t, i in NODES:
        assert_close(got.clip_logits[0, t], when.confidence(torch.cat([h[t], query[0]])))
        assert_close(got.offsets[0, t].flatten(), when.offsets(torch.cat([h[t], query[0]])))
        expected = matrix @ torch.cat([m[0, t, i], query[0], h[t]]) + where.node.bias[0]
        assert_close(where(m, query, got.frames)[0, t, i], expected)


def test_losses_follow_equations_12_13_15_and_16():
    predicted = Prediction(torch.randn(1, N, 2), 3 * torch.randn(1, N, 2, 2), torch.randn(1, N, K))
    predicted.clip_logits[0, 3] = 9  # in the padding, so it must not count
    truth = losses.Targets(
        torch.randn(1, N, 2, 2),
        torch.rand(1, N, 2),
        torch.tensor([[1.0, 3]]),
        torch.rand(1, N, K),
        torch.tensor([[0.0, 1, 1, 0]]),
        torch.tensor([[1.0, 1, 1, 0]]),
    )

    def entropy(logit, target):
        return -(
            (1 - target) * torch.log(1 - logit.sigmoid()) + target * torch.log(logit.sigmoid())
        )

    clips = list(product(range(3), range(2)))
    eq12 = sum(entropy(predicted.clip_logits[0][c], truth.clip_ious[0][c]) for c in clips) / 6
    best = max(clips, key=lambda c: predicted.clip_logits[0][c])
    errors = (predicted.offsets[0][best] - (truth.clips[0][best] - truth.span[0])).abs()
    eq13 = sum(e * e / 2 if e < 1 else e - 0.5 for e in errors)
    eq15 = sum(
        entropy(predicted.region_logits[0, t, i], truth.region_ious[0, t, i])
        for t in (1, 2)
        for i in range(K)
    ) / (2 * K)
    assert_close(losses.regression_loss(predicted, truth)[0], eq13)
    assert_close(
        losses.total_loss(predicted, None, truth, losses.LossWeights()), eq12 + 0.001 * eq13 + eq15
    )


@pytest.mark.parametrize("kind", ["gcn", "gat"])
def test_undirected_convolutions_follow_their_papers(kind):
    layer = GraphLayer(ModelConfig(width=W, subgraphs=["explicit"], explicit=kind))
    v, labels = torch.randn(K, V), torch.full((K, K), NO_RELATION)
    labels[0, 1], labels[2, 1] = 3, 7
    near = {0: [0, 1], 1: [0, 1, 2], 2: [1, 2]}
    edges = ExplicitEdges.weigh(labels[None, None], torch.rand(1, LABELS))
    got, values = layer(v[None, None], None, edges, None)[0, 0], layer.explicit.value(v)
    for i, others in near.items():
        if kind == "gcn":
            mixed = sum(values[j] / (len(others) * len(near[j])) ** 0.5 for j in others)
        else:
            a = layer.explicit.attend.weight.flatten()
            logits = [a @ torch.cat([values[i], values[j]]) for j in others]
            mixed = attend([max(x, 0.2 * x) for x in logits], values[others])
        assert_close(got[i], torch.relu(mixed + v[i]))


def test_a_plain_gru_query_is_made_of_the_last_states():
    encoder = SentenceEncoder(ModelConfig(width=W, query="gru"))
    got = encoder(torch.tensor([[3, 5, 1, 0]]), torch.tensor([1]))
    words = encoder.embedding(torch.tensor([3, 5, 1]))
    ends = encoder.gru.onward(words)[1][0], encoder.gru.backward(words.flip(0))[1][0]
    assert_close(got.query[0], encoder.widen(torch.cat(ends)))
