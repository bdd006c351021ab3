import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from grounding.bundles.shapes import axes_of, seeded_inputs, shape_ranges
from grounding.engines.onnx_runtime import OnnxCpu
from grounding.engines.pytorch import Torch
from grounding.errors import InputError
from grounding.language.reading import read_sentence
from grounding.language.vocabulary import Vocabulary
from grounding.stgrn.checkpoint import load_checkpoint, save_checkpoint
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.scorer import shipped_scorer
from grounding.stgrn.graph.linking import link
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.inputs import stack, window_inputs
from grounding.stgrn.network.model import STGRN
from grounding.stgrn.steps import sentence_inputs
from grounding.stgrn.tubes.selection import Selector
from grounding.training.export.graphs import write_graph
from grounding.training.simulator.views import ENCODERS
from grounding.training.validation import as_grounder
from tests.builders import random_regions, with_views

ENCODED = encode_sentences(
    [read_sentence("a dog"), read_sentence("what does the man in a red hat hold?")], ENCODERS
)


@pytest.mark.parametrize("evidence", [True, False])
def test_a_padded_batch_equals_its_items_alone(evidence):
    torch.manual_seed(0)
    model = (
        load_checkpoint(DEFAULT_CHECKPOINT)
        if evidence
        else STGRN(ModelConfig(evidence=False, appearance=96))
    )
    config, engine, items = model.config, Torch(model), []
    for frames, encoded in zip((14, 6), ENCODED, strict=True):
        graph = link(with_views(random_regions(frames, seed=frames)))
        labels = {"labels": np.random.default_rng(0).integers(45, 51, (frames, 4, 4))}
        items.append(
            window_inputs(graph, config)
            | labels
            | sentence_inputs(
                Matcher(graph, [encoded]), encoded, config, Vocabulary(config.vocabulary)
            ).arrays
        )
    together = engine.run(stack(items))
    for row, item in enumerate(items):
        for name, alone in engine.run(stack([item])).items():
            np.testing.assert_allclose(together[name][row, : alone.shape[1]], alone[0], atol=1e-4)


def test_an_untrained_model_gives_the_evidences_answer_and_the_shipped_one_its_own():
    graph = link(with_views(random_regions(12)))
    free, untrained, shipped = (
        grounder.score(graph, ENCODED)[1]
        for grounder in (
            Grounder(None, shipped_scorer(training_free=False)),
            as_grounder(STGRN(ModelConfig())),
            as_grounder(load_checkpoint(DEFAULT_CHECKPOINT)),
        )
    )
    np.testing.assert_allclose(untrained.clip_logits, free.clip_logits, atol=1e-5)
    np.testing.assert_allclose(untrained.clips, free.clips, atol=1e-4)
    assert np.abs(shipped.region_logits - untrained.region_logits).mean() > 0.1
    assert DEFAULT_CHECKPOINT.stat().st_size < 15e6


def test_a_checkpoint_comes_back_as_it_was_saved(tmp_path):
    model = STGRN(ModelConfig(width=8, vocabulary=("hold",)))
    save_checkpoint(model, tmp_path / "a.safetensors")
    loaded = load_checkpoint(tmp_path / "a.safetensors")
    assert loaded.config == model.config
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())


@pytest.mark.parametrize(
    ("header", "cause"), [({"format_version": "3"}, "Upgrade"), (None, "not a checkpoint")]
)
def test_a_foreign_or_newer_checkpoint_is_refused(tmp_path, header, cause):
    save_file({"x": torch.zeros(1)}, tmp_path / "a.safetensors", header)
    with pytest.raises(InputError, match=cause):
        load_checkpoint(tmp_path / "a.safetensors")


@pytest.mark.parametrize(
    "switches",
    [
        {"subgraphs": ["implicit"], "query": "gru"},
        {"subgraphs": ["explicit"], "explicit": "gcn"},
        {"subgraphs": ["explicit", "temporal"], "explicit": "gat", "layers": 1},
    ],
)
def test_an_ablated_model_is_smaller_and_exports(switches, tmp_path):
    config = ModelConfig(evidence=False, **switches)
    model, axes = STGRN(config), axes_of("stgrn", config, 4)
    assert len(model.state_dict()) < len(STGRN(ModelConfig(evidence=False)).state_dict())
    ranges = shape_ranges(axes, 1)
    write_graph(model, axes, seeded_inputs(ranges, "usual"), tmp_path / "a.onnx")
    inputs = seeded_inputs(ranges, "largest")
    exported = OnnxCpu(tmp_path / "a.onnx").run(inputs)
    for name, expected in Torch(model).run(inputs).items():
        np.testing.assert_allclose(exported[name], expected, atol=1e-3)


def test_the_greedy_switch_takes_each_frames_best_region():
    graph, took_the_best = link(with_views(random_regions(12))), {}
    for selection in ("greedy", "viterbi"):
        torch.manual_seed(0)
        model = STGRN(ModelConfig(evidence=False, selection=selection, clip_widths=(24,)))
        scores = as_grounder(model).score(graph, ENCODED)[0]
        (tube,) = Selector(graph, follow_tracks=False).tubes(scores, most=1)
        best = graph.regions.boxes_xyxy[np.arange(12), scores.region_logits.argmax(1)]
        took_the_best[selection] = np.array_equal(tube.boxes_xyxy[::2], best)
    assert took_the_best == {"greedy": True, "viterbi": False}
