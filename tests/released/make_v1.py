"""How `v1/` was made. It runs only on commit 46ba6f1, whose private modules it imports:

    PYTHONPATH=CHECKOUT_OF_46ba6f1 python make_v1.py /stored

Outputs record full paths and the host's name, so give it a folder and a host that say nothing.
The YAML files and the labels in `v1/` are its input. The videos are the sample clips.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import torch
from grounding.export import bundling
from grounding.export.recipe import read_recipe
from grounding.model.checkpoint import save_checkpoint
from grounding.model.config import ModelConfig
from grounding.model.stgrn import STGRN
from grounding.regions.network import DetectorNetwork
from grounding.regions.owlvit import ImageTower, TextTower, TowerShape, unit_length
from grounding.regions.pretrained import Pretrained
from grounding.regions.tokenizer import build_tokenizer
from grounding.regions.vocabulary import NAMES_OF_KIND
from grounding.samples import sample_clip
from grounding.storage import Location
from making import BYTE_TOKENS, byte_vocabulary, grounding, plain_clip

from grounding.cli.train import detection_for
from grounding.training.config import read_config
from grounding.training.session import make_trainer

V1 = Path(__file__).resolve().with_name("v1")
SHAPE = TowerShape(width=8, heads=1, layers=1, embedding=8)


def tiny_models(*, regions):
    """In place of the published detector: seeded towers, and a tokenizer of single bytes."""
    text = TextTower(SHAPE).eval()
    text.token_embedding.weight.data[BYTE_TOKENS:49406] = 0  # so that the bundle packs small
    names = [unit_length(torch.randn(len(kind), 8)) for kind in NAMES_OF_KIND.values()]
    detector = DetectorNetwork(ImageTower(SHAPE), names, regions=regions).eval()
    return Pretrained(detector, text, build_tokenizer(*byte_vocabulary()))


def stop_midway(standing):
    if standing.step == 3:
        raise StopIteration


def main():
    os.chdir(shutil.copytree(V1, sys.argv[1]))
    os.mkdir("videos")
    shutil.copy(sample_clip("carphone_pristine.mp4"), "videos/carphone.mp4")

    torch.manual_seed(0)
    model = STGRN(ModelConfig(width=4, frame_width=4, word_width=4, vocabulary=("ride", "wear")))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    checkpoint = Path("checkpoint.safetensors")
    save_checkpoint(model, checkpoint)
    bundling.load_pretrained = tiny_models
    material = bundling.Material([Location.parse(plain_clip())])
    bundling.export_bundle(checkpoint, read_recipe("recipe.yaml"), Path("bundle"), material, print)
    shutil.make_archive("bundle", "zip", "bundle")

    grounding("run", "--job", "job.yaml")
    sentences = "-q", "a man in a suit", "-q", "an elephant"
    flags = "--preset", "fast", "--index", "default-index"
    grounding("run", "videos", *sentences, *flags, "-o", "default-output")
    config = read_config("training.yaml")
    try:
        make_trainer(config, detection_for(config)).run(stop_midway)
    except StopIteration:
        shutil.rmtree("training/tensorboard")

    shutil.rmtree("output/pictures")  # those of the other output are enough
    for name in ("bundle.zip", "checkpoint.safetensors"):
        shutil.copy(name, V1)
    for name in ("output", "index", "default-output", "default-index", "training"):
        shutil.copytree(name, V1 / name, dirs_exist_ok=True)
    script = V1.with_name("interface.py")
    (V1 / "interface.json").write_bytes(subprocess.check_output([sys.executable, script, "output"]))


if __name__ == "__main__":
    main()
