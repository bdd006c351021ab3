"""The default model on the sample clips, none of which it was trained on.

The answers are model-labelled. A change that breaks the score should fail here.
"""

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import grounding
from grounding.video.samples import sample_clip
from tests.footage import write_video

pytestmark = pytest.mark.slow
# What bikes.mp4 shows, with the seconds in which it is to be seen.
STREET = {
    "a man in a suit": (1.2, 2.2),
    "a man wearing a tie": (1.2, 2.2),
    "a taxi": (1.2, 5.5),
    "a cyclist": (3.0, 5.5),
    "a man wearing a helmet": (3.0, 5.5),
    "a man riding a bicycle": (1.2, 5.5),
    "a motorcycle": (3.0, 5.5),
    "cars on a city street": (1.2, 7.5),
    "a bicycle leaning against a wall": (7.5, 10.0),
    "a person": (1.2, 9.0),
}
PRESENT = {
    "bikes.mp4": list(STREET),
    "carphone_pristine.mp4": ["a man in a suit", "a man with a bow tie", "a person"],
}
NEVER = [
    "an elephant",
    "a boat",
    "a fire",
    "a person holding a gun",
    "people fighting",
    "a child eating an ice cream",
    "a man playing a guitar",
    "a man in a yellow raincoat",
    "a man riding a horse",
    "a red car in a snowy forest",
]


@pytest.fixture(scope="module")
def ask(bundle, tmp_path_factory):
    index = tmp_path_factory.mktemp("index")

    def rows(video, sentences):
        table = grounding.ground(video, list(sentences), index=index)
        return {row["sentence"]: row for row in table.to_pylist()}

    return rows


def found(rows):
    return {sentence for sentence, row in rows.items() if row["found"]}


def test_what_is_there_is_mostly_found_and_what_is_not_never_is(ask):
    missed = []
    for clip, present in PRESENT.items():
        hits = found(ask(sample_clip(clip), [*present, *NEVER]))
        assert hits.isdisjoint(NEVER)
        missed += set(present) - hits
    assert len(missed) <= 2, missed


def test_each_span_lies_where_the_thing_is_to_be_seen(ask):
    rows = ask(sample_clip("bikes.mp4"), STREET)
    for sentence in found(rows):  # the test above limits how many are not
        row, (start_s, end_s) = rows[sentence], STREET[sentence]
        assert start_s < (row["start_s"] + row["end_s"]) / 2 < end_s, sentence


def test_a_general_sentence_finds_what_a_narrower_one_does(ask):
    for general, narrower in (("a person", "a man wearing a helmet"), ("a car", "a black car")):
        rows = ask(sample_clip("bikes.mp4"), [general, narrower])
        assert rows[general]["score"] >= rows[narrower]["score"]


def test_nothing_moves_in_a_frozen_street(ask, tmp_path):
    with av.open(sample_clip("bikes.mp4")) as file:
        frame = next(f for f in file.decode(video=0) if f.time >= 6.4).to_ndarray(format="rgb24")
    noise = np.random.default_rng(0).normal(0, 2, (15, *frame.shape))
    video = write_video(tmp_path / "a.mp4", (frame + noise).clip(0, 255).astype(np.uint8), rate=5)
    moving = ["a moving car", "a car driving past", "a car arriving", "a car moving to the left"]
    rows = ask(video, ["a parked car", *moving])
    assert found(rows) == {"a parked car"}
    assert "a moving car" in found(ask(sample_clip("bikes.mp4"), moving))


@pytest.mark.parametrize("name", ["Fire Exit", "Truck Gate"])
def test_a_cameras_name_in_the_picture_is_not_the_thing(ask, tmp_path, name):
    picture = Image.new("RGB", (768, 432), (96, 96, 98))
    ImageDraw.Draw(picture).text((758, 422), name, font=ImageFont.load_default(24), anchor="rd")
    video = write_video(tmp_path / "a.mp4", [np.asarray(picture)] * 6, rate=5)
    assert found(ask(video, ["a fire", "a truck"])) == set()
