"""Local seats with a vision checkpoint."""

import json
from itertools import product

import pytest

from council import Council, InputError, NoAnswerError, Question
from council.models.local import model as local
from tests.checkpoints import job, load, save_checkpoint, save_vision_checkpoint
from tests.drawings import SHAPES, drawn, linked

COLOURS = ["red", "deep green", "b"]


def ask(folder, *images, text="[image 1] Which?", **settings):
    council = Council(seats=[{"name": "a", "model": f"local/{folder}", **settings}], protocol={"rounds": 1})
    return council.deliberate(Question(question=text, candidates=COLOURS, images=images))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    save_vision_checkpoint(folder := tmp_path_factory.mktemp("vision"))
    return folder


def test_its_scores_depend_on_the_images_and_it_needs_none(folder):
    shown = [(), (drawn("red"),), (drawn("blue"),), (drawn("blue"), drawn("red"))]
    replies = {tuple(json.loads(ask(folder, *images).trace.calls[0].reply)["scores"]) for images in shown}
    assert len(replies) == len(shown)


def test_batched_scores_equal_one_pass_for_each_choice(folder, monkeypatch):
    model = load(folder)
    parts = [{"type": "image_url", "image_url": {"url": drawn("red").url}}, {"type": "text", "text": "Which?"}]
    messages = [{"role": "user", "content": parts}]
    [batched] = model.score([job(model, messages, COLOURS)])
    monkeypatch.setattr(local, "_holds_only_attention", lambda cache: False)
    assert model.score([job(model, messages, COLOURS)])[0] == pytest.approx(batched, abs=1e-3)
    assert model.generate(job(model, [{"role": "system", "content": "Look."}, *messages])).completion_tokens > 0


def test_a_question_cant_make_a_place_for_another_image(folder):
    assert not ask(folder, drawn("red"), text="<image> Which?").trace.failures


def test_an_image_that_cant_be_decoded(folder):
    with pytest.raises(NoAnswerError, match="can't be decoded"):
        ask(folder, linked("data:image/png;base64,AAAA"))


def test_an_address_and_a_text_model_are_refused(folder, tmp_path, provider):
    with pytest.raises(InputError, match=r"seat a .* none is fetched"):
        ask(folder, linked(f"{provider.url}/cat.png"))
    save_checkpoint(tmp_path)
    with pytest.raises(InputError, match=r"seat a .* not a vision model"):
        ask(tmp_path, drawn("red"), vision=True)


@pytest.mark.models
def test_a_real_model_tells_drawings_apart():
    """The text is the same for every picture, so a seat that saw none would get a third of them right."""
    seat = {"model": "local/HuggingFaceTB/SmolVLM-256M-Instruct", "timeout": 600}
    council = Council(seats=[seat], protocol={"rounds": 1})
    colours = ("red", "green", "blue")
    right = []
    for (colour, shape), asked in product(zip(colours, SHAPES, strict=True), ("color", "shape")):
        candidates, gold = (colours, colour) if asked == "color" else (SHAPES, shape)
        text = f"What {asked} is the figure in [image 1]?"
        verdict = council.deliberate(Question(question=text, candidates=candidates, images=[drawn(colour, shape)]))
        right.append(verdict.answer == gold)
        print(colour, shape, verdict.answer, verdict.trace.calls[0].latency)
    assert sum(right) >= 5
