"""How `v2/` was made. It runs only on commit 2bf06b4, whose private modules it imports:

    PYTHONPATH=CHECKOUT_OF_2bf06b4 python make_v2.py /stored

Outputs record full paths and the host's name, so give it a folder and a host that say nothing.
`v2/job.yaml` and the recipe in `v1/` are its input. The video is a sample clip.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import torch
from grounding.detectors.layers import TowerShape, unit_length
from grounding.detectors.owlvit.network import DetectorNetwork
from grounding.detectors.owlvit.pretrained import OwlVit
from grounding.detectors.owlvit.tokenizer import build_tokenizer
from grounding.detectors.owlvit.towers import ImageTower, TextTower
from grounding.detectors.siglip.identity import TOKENS, WIDTH
from grounding.detectors.siglip.pretrained import Siglip
from grounding.detectors.siglip.towers import PictureViews, SentenceViews
from grounding.export import bundling
from grounding.export.recipe import read_recipe
from grounding.model.checkpoint import save_checkpoint
from grounding.model.config import ModelConfig
from grounding.model.stgrn import STGRN
from grounding.regions.kinds import NAMES_OF_KIND
from making import BYTE_TOKENS, byte_vocabulary, grounding, plain_clip
from tokenizers import Tokenizer
from tokenizers.models import BPE

from grounding.io.storage import Location
from grounding.video.samples import sample_clip

V2 = Path(__file__).resolve().with_name("v2")
SHAPE = TowerShape(width=8, heads=1, layers=1, embedding=8)


class TinyViews(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.of_colour, self.of_box = torch.nn.Linear(3, WIDTH), torch.nn.Linear(4, WIDTH)

    def forward(self, pictures, boxes_xyxy):
        frames = self.of_colour(pictures[:, ::56, ::56].float().mean((1, 2)) / 255)
        regions = frames[:, None] + self.of_box(boxes_xyxy)
        return PictureViews(unit_length(frames), unit_length(regions))


class TinySentences(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gains = torch.nn.Parameter(torch.randn(WIDTH))

    def forward(self, token_vectors):
        return SentenceViews(unit_length(token_vectors.mean(1) * self.gains))


def tiny_owlvit(*, regions):
    """In place of the published detector: seeded towers, and a tokenizer of single bytes."""
    text = TextTower(SHAPE).eval()
    text.token_embedding.weight.data[BYTE_TOKENS:49406] = 0  # so that the bundle packs small
    names = [unit_length(torch.randn(len(kind), 8)) for kind in NAMES_OF_KIND.values()]
    detector = DetectorNetwork(ImageTower(SHAPE), names, regions=regions).eval()
    return OwlVit(detector, text, build_tokenizer(*byte_vocabulary()))


def tiny_siglip():
    """In place of the published SigLIP 2: seeded layers, and a tokenizer of a few letters."""
    letters = "_aeimnstu"
    tokenizer = Tokenizer(BPE({letter: number for number, letter in enumerate(letters)}, []))
    tokenizer.enable_padding(length=TOKENS)
    tokenizer.save("letters.json")
    table = torch.randn(len(letters), WIDTH)
    return Siglip(TinyViews().eval(), TinySentences().eval(), table, Path("letters.json"))


def main():
    os.chdir(shutil.copytree(V2, sys.argv[1]))
    os.mkdir("videos")
    shutil.copy(sample_clip("carphone_pristine.mp4"), "videos/carphone.mp4")

    torch.manual_seed(0)
    sizes = {"width": 4, "frame_width": 4, "word_width": 4}
    model = STGRN(ModelConfig(**sizes, vocabulary=("ride", "wear"), features_version=2))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    checkpoint = Path("checkpoint.safetensors")
    save_checkpoint(model, checkpoint)
    bundling.load_owlvit, bundling.load_siglip = tiny_owlvit, tiny_siglip
    recipe = read_recipe(str(V2.with_name("v1") / "recipe.yaml"))
    check_data = bundling.CheckData([Location.parse(plain_clip())])
    bundling.export_bundle(checkpoint, recipe, Path("bundle"), check_data, print)
    shutil.make_archive("bundle", "zip", "bundle")

    grounding("run", "--job", "job.yaml")
    flags = "--preset", "fast", "--index", "default-index"
    grounding("index", "videos", *flags)
    sentences = "-q", "a man in a suit", "-q", "an elephant"
    grounding("run", "videos", *sentences, *flags, "-o", "default-output")

    shutil.copy("bundle.zip", V2)
    for name in ("output", "index", "default-output", "default-index"):
        shutil.copytree(name, V2 / name, ignore=shutil.ignore_patterns("pictures"))
    script = V2.with_name("interface.py")
    (V2 / "interface.json").write_bytes(subprocess.check_output([sys.executable, script, "output"]))


if __name__ == "__main__":
    main()
