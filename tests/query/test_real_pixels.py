"""Both real models, on clips that are pasted together from the samples to have one answer."""

from functools import cache

import av
import numpy as np
import pytest
from PIL import Image

import grounding
from grounding.video.samples import sample_clip
from tests.footage import write_video

pytestmark = pytest.mark.usefixtures("bundle")
# Each is a clip, a frame of it, and the part of that frame.
CUT_OUTS = {
    "man": ("carphone_pristine.mp4", 0, (10, 0, 166, 144)),
    "rabbit": ("bigbuckbunny.mp4", 100, (240, 60, 760, 690)),
    "cyclist": ("bikes.mp4", 120, (320, 0, 520, 272)),
}


@cache
def cut_out(name):
    clip, number, part = CUT_OUTS[name]
    with av.open(sample_clip(clip)) as file:
        return (
            next(f for n, f in enumerate(file.decode(video=0)) if n == number).to_image().crop(part)
        )


def row_of(*names, height=190, canvas=(640, 360)):
    """The cut-outs side by side, in the left, middle and right thirds. None leaves one empty."""
    picture = Image.new("RGB", canvas, (150, 160, 170))
    for place, name in enumerate(names):
        if name:
            thing = cut_out(name).resize(
                (cut_out(name).width * height // cut_out(name).height, height)
            )
            middle = canvas[0] * (2 * place + 1) // 6
            picture.paste(thing, (middle - thing.width // 2, (canvas[1] - height) // 2))
    return np.asarray(picture)


@pytest.fixture
def ask(tmp_path):
    """For each sentence, the third of the picture that its box is in; None if it is not found."""

    def search(picture, sentences, **options):
        video = write_video(tmp_path / "a.mp4", [picture] * 15, rate=5)
        search.rows = grounding.ground(video, list(sentences), **options).to_pylist()
        return {
            row["sentence"]: int(
                (row["boxes"][0]["x1"] + row["boxes"][0]["x2"]) * 1.5 / picture.shape[1]
            )
            if row["found"]
            else None
            for row in search.rows
        }

    return search


def test_general_nouns_choices_roles_and_other_languages(ask):
    expected = {
        "an animal": 0,
        "a boat or a man": 2,
        "a horse or a boat": None,
        "I'm looking for footage of a man": 2,
        "ein Flugzeug": None,
        "a firefighter": None,
        "a man playing a trumpet": None,
    }
    assert ask(row_of("rabbit", None, "man"), expected) == expected
    expected = {"un homme sur un vélo": 1, "un chat sur un lit": None, "a cyclist": 1}
    assert ask(row_of(None, "cyclist", height=340), expected) == expected


def test_counts_and_positions(ask):
    expected = {"the leftmost man": 0, "the man in the middle": 1, "the man on the right": 2}
    answers = ask(row_of("man", "man", "man"), [*expected, "three men", "one man"])
    assert answers.items() >= expected.items()
    assert (answers["three men"] is None, answers["one man"] is None) == (False, True)
    expected = {"three people": None, "one person": 1, "a crowd": None}
    assert ask(row_of(None, "man"), expected) == expected


def test_denied_colours_and_things(ask):
    expected = {
        "a man who is not in black": None,
        "a man not wearing green": 0,
        "a man with no hat": 0,
    }
    assert ask(row_of("man"), expected) == expected
    expected = {"a man with no bow tie": None, "no people": None}
    assert ask(row_of("man"), expected) == expected


def test_a_picture_with_no_colour_gives_every_colour_one_score(ask):
    grey = np.asarray(Image.fromarray(row_of("man")).convert("L").convert("RGB"))
    assert set(ask(grey, ["the man in blue", "a man in grey"]).values()) == {0}
    assert ask.rows[0]["score"] == ask.rows[1]["score"]


@pytest.mark.slow
def test_tiles_find_a_person_who_is_55_pixels_tall_in_1080p(ask):
    picture = row_of(None, None, "cyclist", height=55, canvas=(1920, 1080))
    assert ask(picture, ["a person"], preset="accurate") == {"a person": 2}
    box = ask.rows[0]["boxes"][0]
    assert box["y2"] - box["y1"] == pytest.approx(55, abs=15)
