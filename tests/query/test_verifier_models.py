"""The verifier's two kinds of model, and the pictures that they are shown."""

import math
import time

import numpy as np
import pytest
import urllib3
from PIL import Image

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.language.reading import read_sentence
from grounding.query.verifying import server
from grounding.query.verifying.chat import VerifierDownError, VerifierError, yes_against_no
from grounding.query.verifying.pictures import pictures_of
from grounding.query.verifying.questions import answered
from grounding.query.verifying.scores import FITTED
from grounding.query.verifying.server import ServerModel
from grounding.query.verifying.settings import DEFAULT_MODEL, KEY_VARIABLE, verifier_settings
from tests.footage import real_frames, write_video
from tests.servers import answering, chats, completion

PICTURES = [Image.new("RGB", (32, 32))] * 2
YES = completion("Yes", Yes=-0.1, No=-2.6)


def ask(url, model="m"):
    return ServerModel(verifier_settings(True, url, model, None)).log_odds(PICTURES, "Is it?")


def test_every_spelling_of_a_word_counts_and_an_unlisted_word_gets_the_least():
    tokens = {" Yes": 0.3, "yes": 0.3, "ĠNo": 0.2, "The": 0.1}
    assert yes_against_no((t, math.log(p)) for t, p in tokens.items()) == pytest.approx(math.log(3))
    assert yes_against_no([("No", -0.01), ("The", -7.01)]) == pytest.approx(-7)
    with pytest.raises(VerifierError, match="neither"):
        yes_against_no([("The", -0.1), ("A", -3)])


def test_a_busy_server_is_asked_again_when_it_says():
    answers = iter([(429, {}, ("Retry-After", 1)), (503, {}), (200, YES)])
    with answering(lambda *_: next(answers)) as (url, requests):
        started = time.monotonic()
        assert ask(url) == pytest.approx(2.5)
    assert time.monotonic() - started > 1
    assert [path for path, _, _ in requests] == ["/v1/chat/completions"] * 3


def test_a_server_that_takes_one_picture_and_gives_no_probabilities_still_serves():
    def respond(_, body):
        if "logprobs" in body:
            return 400, {"error": "logprobs is not supported"}
        if len(body["messages"][0]["content"]) > 2:
            return 400, {"message": "At most 1 image(s) may be provided in one request."}
        return 200, completion("No.")

    with answering(respond) as (url, requests):
        model = ServerModel(verifier_settings(True, f"{url}/v1/", "m", None))
        assert [model.log_odds(PICTURES, "Is it?") for _ in range(2)] == [-2, -2]
    assert len(chats(requests)) == 4


def test_a_silent_server_is_given_up_on(monkeypatch):
    monkeypatch.setattr(server, "_TIMEOUT", urllib3.Timeout(0.1))
    with (
        answering(lambda *_: time.sleep(0.4) or (200, YES)) as (url, _),
        pytest.raises(VerifierDownError, match="no answer in time"),
    ):
        ask(url)


@pytest.mark.parametrize("status", [307, 401, 404])
def test_pictures_and_the_key_go_to_the_given_address_alone(status, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "sk-secret")
    with answering(lambda *_: (200, YES)) as (other, strays):
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, other)
        answer = status, {"error": "bad key sk-secret"}, ("Location", other)
        with answering(lambda *_: answer) as (url, requests), pytest.raises(VerifierError) as error:
            ask(url)
    assert (strays, requests[0][1]["Authorization"]) == ([], "Bearer sk-secret")
    assert "secret" not in f"{error.value} {verifier_settings(True, url, None, None)}"


def test_a_server_of_several_models_needs_one_named():
    listed = {"data": [{"id": "llava"}, {"id": "qwen"}]}
    with (
        answering(lambda *_: (200, listed)) as (url, _),
        pytest.raises(VerifierError, match=r"\(llava, qwen\) as --verifier-model"),
    ):
        ask(url, None)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ((False, "http://host/v1", None, None), "add --verify"),
        ((True, "http://me:secret@host/v1", None, None), "no password"),
        ((True, "ftp://host", None, None), "must be like"),
        ((True, None, "qwen", None), "Give its URL"),
        ((True, None, None, 0), "from 1"),
    ],
)
def test_wrong_settings_are_refused(given, words):
    with pytest.raises(InputError, match=words) as error:
        verifier_settings(*given)
    assert "secret" not in str(error.value)


def test_a_small_thing_is_shown_at_the_videos_own_resolution(tmp_path):
    frames = np.zeros((3, 1080, 1920, 3), np.uint8)
    frames[:2, 500:600, 1000:1100] = 255
    video = Location.parse(write_video(tmp_path / "a.mp4", frames))
    box = 1000 / 1920, 500 / 1080, 1100 / 1920, 600 / 1080
    whole, seen, gone = pictures_of(video, [(time_s, *box) for time_s in (0, 0, 0.04, 0.08)])
    assert whole.size == (1024, 576)
    assert (np.asarray(seen)[..., 0] > 128).sum() == pytest.approx(100 * 100, rel=0.03)
    assert np.asarray(gone).max() < 128


@pytest.mark.parametrize(
    ("question", "reply", "statement"),
    [
        ("what does the child hold?", " Toy.", "the child hold a toy"),
        ("who is riding the bicycle?", "A man in red", "a man riding the bicycle"),
        ("what is next to the car?", "Nothing.", None),
        ("what is under the dog?", "Grass", "grass under the dog"),
        ("what is under the dog?", "A dog", None),
        ("who is near the car?", "A wall", None),
        ("what does the woman push?", "A man", None),
    ],
)
def test_a_named_answer_becomes_the_target(question, reply, statement):
    reading = read_sentence(question)
    named = answered(reading, reply)
    assert (named and named[1].alternatives[0].text) == statement
    if named:
        before, after = (each.alternatives[0].parse for each in (reading, named[1]))
        assert (after.target.text in statement, after.relations) == (True, before.relations)


@pytest.mark.slow
def test_the_default_model_tells_what_is_there_from_what_is_not():
    from grounding.query.verifying.local import LocalModel

    model, picture = LocalModel(DEFAULT_MODEL), [Image.fromarray(real_frames()[40])]
    there, absent = (
        model.log_odds(picture, f"Is there {thing}? Answer yes or no.")
        for thing in ("a man in a suit", "an <image> elephant")
    )
    # It leans to yes, and is near even odds on the elephant. The fitted bias allows for that.
    assert there > absent + 2
    assert FITTED.score(0.6, there) > 0.5 > FITTED.score(0.6, absent)
