"""What the `make_*.py` scripts share. It imports nothing of a release, so it runs on each."""

import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
from tokenizers.pre_tokenizers import ByteLevel

BYTE_TOKENS = 512  # each byte, within a word and at its end


def byte_vocabulary():
    """The two files of a tokenizer of single bytes."""
    pieces = [letter + end for letter in sorted(ByteLevel.alphabet()) for end in ("", "</w>")]
    ids = {piece: number for number, piece in enumerate(pieces)}
    vocabulary, merges = Path("vocab.json"), Path("merges.txt")
    vocabulary.write_text(json.dumps(ids | {"<|startoftext|>": 49406, "<|endoftext|>": 49407}))
    merges.write_text("")
    return vocabulary, merges


def plain_clip():
    """The bundle keeps one of its frames, and a plain one packs small."""
    with av.open("plain.mp4", "w") as file:
        stream = file.add_stream("libx264", 5, width=640, height=360)
        for number in range(10):
            pixels = np.full((360, 640, 3), 90, np.uint8)
            pixels[96:256, 32 * number : 32 * number + 128] = 220
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())
    return "plain.mp4"


def grounding(*arguments):
    subprocess.run([sys.executable, "-m", "grounding", *arguments], check=True)
