"""How `v3/` was made. It runs only on commit 412dfe8, whose private modules it imports:

    PYTHONPATH=CHECKOUT_OF_412dfe8 python make_v3.py /stored

Outputs and labels record full paths, so give it a folder and a host that say nothing. The job
spec, the index and the pretrained graphs in `v2/` are its input.
"""

import json
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
from grounding.evidence.encoding import encode_sentences
from grounding.export import bundling
from grounding.export.recipe import read_recipe
from grounding.model.checkpoint import load_checkpoint, save_checkpoint
from grounding.model.score_head import FEATURES, ScoreHead, sentence_vector
from making import grounding, plain_clip

from grounding.bundles.manifest import CHECKPOINT, open_bundle
from grounding.bundles.texts import load_text_encoders
from grounding.io.storage import Location
from grounding.language.reading import read_sentence
from grounding.video.samples import sample_clip

V1, V2, V3 = (Path(__file__).resolve().with_name(name) for name in ("v1", "v2", "v3"))
SENTENCE = "a man in a suit"


def export_with_heads():
    """Two rounds of fine-tuning, each of which has left seeded weights for one sentence."""
    donor, rng = open_bundle(Path("donor")), np.random.default_rng(0)
    (encoded,) = encode_sentences([read_sentence(SENTENCE)], load_text_encoders(donor))
    centres, radii = sentence_vector(encoded)[None], np.zeros(1)
    heads = [ScoreHead.of(centres, radii, rng.normal(0, 0.03, (1, FEATURES))) for _ in range(2)]
    model = load_checkpoint(donor.folder / CHECKPOINT)
    model.config = model.config.model_copy(update={"score_heads": tuple(heads)})
    save_checkpoint(model, Path(CHECKPOINT))
    check_data = bundling.CheckData([Location.parse(plain_clip())])
    recipe = read_recipe(str(V1 / "recipe.yaml"))
    bundling.export_bundle(Path(CHECKPOINT), recipe, Path("bundle"), check_data, print, donor)


def mark_hits():
    """As the page does: one sentence's best hit is mended, one's right and one's wrong."""

    def post(path, body):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{address}api/{path}", json.dumps(body).encode(), headers)
        return json.load(urllib.request.urlopen(request))

    command = [sys.executable, "-m", "grounding", "serve", "--index", "default-index"]
    command += ["--labels", "labels.jsonl", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = next(line for line in server.stdout if line.startswith("Open:")).split()[1]
        for sentence, mark in {
            SENTENCE: {"answer": "right", "span_s": [1.0, 3.0]},
            "a face": {"answer": "right"},
            "a car": {"answer": "wrong"},
        }.items():
            hit = post("hits", {"search": {"q": sentence, "min_score": 0}})["hits"][0]
            post("mark", {"hit": hit, "mark": mark})
        server.terminate()


def main():
    os.chdir(shutil.copytree(V2, sys.argv[1], ignore=shutil.ignore_patterns("output")))
    os.mkdir("videos")
    shutil.copy(sample_clip("carphone_pristine.mp4"), "videos/carphone.mp4")
    shutil.unpack_archive("bundle.zip", "donor")
    export_with_heads()
    shutil.make_archive("bundle", "zip", "bundle")
    grounding("run", "--job", "job.yaml")

    mark_hits()
    sentences = "-q", SENTENCE, "-q", "a face", "-q", "a car"
    flags = "--index", "default-index", "--corrections", "labels.jsonl", "--threshold", "0"
    grounding("search", *sentences, *flags, "-o", "corrected.jsonl")

    for name in ("bundle.zip", CHECKPOINT, "labels.jsonl", "corrected.jsonl"):
        shutil.copy(name, V3)
    shutil.copytree("output", V3 / "output", ignore=shutil.ignore_patterns("pictures"))
    script = V3.with_name("interface.py")
    (V3 / "interface.json").write_bytes(subprocess.check_output([sys.executable, script, "output"]))


if __name__ == "__main__":
    main()
