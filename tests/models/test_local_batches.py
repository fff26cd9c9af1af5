"""Calls that wait for one checkpoint run together, and each gets what it would get alone."""

import asyncio
import json
import threading
from concurrent.futures import wait
from itertools import count
from types import SimpleNamespace

import pytest
import torch

from council import Council, NoAnswerError, Question
from council.models.local import gateway
from council.models.local import job as jobs_module
from council.models.local.decoding import Batch
from council.models.local.worker import Worker
from council.models.request import CallFailed
from tests.checkpoints import ATTENTIVE, RECURRENT, job, load, save_checkpoint, save_vision_checkpoint
from tests.drawings import drawn

CHOICES = ("red", "deep green", "b")
TEXTS = ["Why?", "Which of these is it?", "And what, then, of a longer one?", "How so?", "Is it so?"]


def run(jobs, worker=None):
    """Have all the calls waiting before the first starts."""
    worker = worker or Worker()
    all_in = threading.Event()
    worker.thread.submit(all_in.wait)
    for each in jobs:
        worker.submit(each)
    all_in.set()
    assert not wait([each.reply for each in jobs], timeout=200).not_done
    return [each.reply.exception() or each.reply.result() for each in jobs]


def by_transformers(call):
    """The text and length of the reply that `generate` gives a lone call under its seed."""
    network, prompt, images = call.prompt
    sampling = {"do_sample": True, "temperature": call.temperature} if call.temperature else {"do_sample": False}
    torch.manual_seed(call.seed)
    tokens = network.generate(
        input_ids=prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=call.max_tokens, **sampling, **images
    )
    new = tokens[0, 1 if call.model.seq2seq else prompt.shape[1] :]
    return call.model.tokenizer.decode(new, skip_special_tokens=True), len(new)


def assert_as_alone(calls, outputs):
    for call, output in zip(calls, outputs, strict=True):
        assert not isinstance(output, CallFailed), output
        if call.choices:
            assert json.loads(output.text)["scores"] == pytest.approx(call.model.score([call])[0], abs=2e-4)
        else:
            assert (output.text, output.completion_tokens) == by_transformers(call)


def watch(model, before=lambda tokens: None):
    """The shape of the tokens in each later pass through the network. `before` may raise in its place."""
    assert model.room_to_score >= 0 and model.room_to_write >= 0  # The trials are over.
    shapes = []

    def hook(_, arguments, named):
        tokens = next(named[name] for name in ("input_ids", "decoder_input_ids", "labels") if name in named)
        shapes.append(tuple(tokens.shape))
        before(tokens)

    model.network.register_forward_pre_hook(hook, with_kwargs=True)
    return shapes


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A checkpoint that writes until its limit."""
    network = save_checkpoint(folder := tmp_path_factory.mktemp("tiny"))
    network.generation_config.suppress_tokens = [1]
    network.save_pretrained(folder)
    return folder


@pytest.fixture
def model(folder):
    return load(folder)


@pytest.mark.parametrize("kind", ["llama", "t5", *RECURRENT, *ATTENTIVE])
def test_each_call_gets_what_it_would_alone(tmp_path, kind):
    save_checkpoint(tmp_path, kind == "t5", architecture=None if kind in ("llama", "t5") else kind)
    model = load(tmp_path)
    shapes = watch(model)
    # There is room for three, so the others join as rows leave.
    model.room_to_write = min(model.room_to_write, 3 * 55)
    limits = [7, 3, 2, 6, 4]
    calls = [job(model, text, None, n % 3 * 0.6, limits[n], seed=n) for n, text in enumerate(TEXTS)]
    outputs = run(calls)
    assert (max(shapes)[0] > 1) == (kind != "trocr")
    assert not any(call.alone for call in calls)
    assert_as_alone(calls, outputs)

    shapes.clear()
    calls = [job(model, text, CHOICES[: 2 + n % 2]) for n, text in enumerate(["Why?", "How so?", "Is it so?"])]
    outputs = run(calls)
    assert (max(shapes)[0] == 7) == (kind not in ("trocr", *RECURRENT))
    assert_as_alone(calls, outputs)


def test_a_long_call_does_not_rescale_the_positions_of_a_short_one(tmp_path):
    save_checkpoint(tmp_path, architecture="phi3")
    model = load(tmp_path)
    calls = [job(model, "x" * length, choices) for length in (40, 44, 48, 70) for choices in (None, CHOICES)]
    assert_as_alone(calls, run(calls))


@pytest.mark.parametrize(
    "settings",
    [
        {"do_sample": True, "top_k": 20, "top_p": 0.8, "repetition_penalty": 1.7, "no_repeat_ngram_size": 2},
        {"eos_token_id": list(range(1, 90)), "min_new_tokens": 2},
        {"num_beams": 2},
    ],
)
def test_the_checkpoints_own_settings_hold(tmp_path, settings):
    network = save_checkpoint(tmp_path)
    network.generation_config.update(**settings)
    network.save_pretrained(tmp_path)
    model = load(tmp_path)
    calls = [job(model, text, temperature=n % 3 * 0.7, seed=n) for n, text in enumerate(TEXTS)]
    assert_as_alone(calls, run(calls))
    assert bool(model.room_to_write) == ("num_beams" not in settings)


def test_a_vision_model_batches_text_beside_its_images(tmp_path):
    save_vision_checkpoint(tmp_path)
    model = load(tmp_path)
    shapes = watch(model)
    contents = [[{"type": "text", "text": text}] for text in TEXTS[:2]]
    contents[0].append({"type": "image_url", "image_url": {"url": drawn("red").url}})
    contents[1].append({"type": "image_url", "image_url": {"url": drawn("blue").url}})
    model.tokenizer.chat_template = "{{ messages[0].content }}"
    chats = [[{"role": "user", "content": content}] for content in (TEXTS[0], *contents, TEXTS[3])]
    calls = [job(model, chat, choices, 1, seed=n) for choices in (None, CHOICES) for n, chat in enumerate(chats)]
    outputs = run(calls)
    assert (2, 1) in shapes
    assert_as_alone(calls, outputs)


def test_a_finished_row_leaves_at_once_and_a_waiting_one_takes_its_place(model):
    shapes = watch(model)
    model.room_to_write = 2 * (5 + 8)
    calls = [job(model, "Why?", max_tokens=limit) for limit in (8, 2, 3)]
    ended = []
    for call in calls:
        call.reply.add_done_callback(lambda _, call=call: ended.append(call.max_tokens))
    run(calls)
    assert ended == [2, 3, 8]
    assert [rows for rows, width in shapes if width == 1] == [2, 2, 2, 1, 1, 1, 1]


def test_calls_are_grouped_by_length(model):
    shapes = watch(model)
    run([job(model, "x" * length, choices, max_tokens=2) for choices in (None, ("a",)) for length in (9, 399, 10, 404)])
    assert [shape for shape in shapes if shape[0] > 1 and shape[1] > 1] == [(2, 11), (2, 405)]
    assert max(shapes)[0] == 2


@pytest.mark.parametrize("choices", [None, ("a",)])
@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA out of memory"), MemoryError()])
def test_a_batch_that_runs_out_of_memory_is_halved_for_good(model, choices, error):
    def small_memory(tokens):
        if len(tokens) > 2 or tokens.shape[1] > 100:
            raise error

    shapes = watch(model, small_memory)
    calls = [job(model, "Why?", choices, 1, seed=seed) for seed in range(8)]
    *outputs, too_big = run([*calls, job(model, "x" * 200, choices)])
    assert [rows for rows, _ in shapes if rows > 2] == [8, 4]
    assert too_big.kind == "checkpoint"
    assert_as_alone(calls, outputs)
    shapes.clear()
    run([job(model, "Why?", choices) for _ in range(8)])
    assert max(shapes)[0] == 2


@pytest.mark.parametrize("choices", [None, CHOICES])
@pytest.mark.parametrize("fault", ["too long", "not finite", "raises"])
def test_a_bad_call_fails_alone(model, choices, fault):
    bad = model.tokenizer("~")["input_ids"][0]

    def refuse(tokens):
        if fault == "raises" and tokens.shape[1] > 1 and (tokens == bad).any():
            raise IndexError("no such token")

    watch(model, refuse)
    room = (model.room_to_score, model.room_to_write)
    if fault == "not finite":
        model.network.get_input_embeddings().weight.data[bad] = torch.nan
    calls = [job(model, text, choices, max_tokens=3) for text in ("Why?", "How so?")]
    first, failure, last = run([calls[0], job(model, "~" * (3000 if fault == "too long" else 5), choices), calls[1]])
    assert failure.kind == ("context_window" if fault == "too long" else "checkpoint")
    assert {"too long": "3001 tokens", "not finite": "not finite", "raises": "no such token"}[fault] in str(failure)
    assert_as_alone(calls, [first, last])
    assert (model.room_to_score, model.room_to_write) == room


def test_a_step_that_fails_is_made_up_for_one_call_at_a_time(model):
    def one_row_only(tokens):
        assert len(tokens) == 1

    watch(model, one_row_only)
    calls = [job(model, text, temperature=1, seed=3) for text in TEXTS]
    assert_as_alone(calls, run(calls))


@pytest.mark.parametrize("choices", [None, ("a",)])
def test_a_busy_checkpoint_does_not_starve_another(model, folder, choices):
    watch(model)
    model.room_to_write = model.room_to_score = 30
    calls = [*(job(model, "Why?", choices) for _ in range(20)), job(load(folder), "Why?", CHOICES)]
    ended = []
    for call in calls:
        call.reply.add_done_callback(lambda _, call=call: ended.append(call))
    run(calls)
    assert ended.index(calls[-1]) <= 4


def test_a_call_is_charged_for_neither_its_queueing_nor_its_batch_mates(model, monkeypatch):
    """On a clock by which a pass takes a second for each row, so that batching gains nothing."""
    shapes = watch(model)
    monkeypatch.setattr(jobs_module, "time", SimpleNamespace(perf_counter=lambda: 1 + sum(rows for rows, _ in shapes)))
    run([lone := job(model, "Why?")])
    model.room_to_write = 200
    run(calls := [job(model, text) for text in TEXTS * 3])
    assert lone.spent == 8
    assert all(1 < call.spent <= 8 + 1e-9 for call in calls)


@pytest.mark.parametrize("shares", [True, False])
@pytest.mark.parametrize("ending", [CallFailed, asyncio.CancelledError])
def test_a_call_that_times_out_or_is_cancelled_stops_and_the_others_go_on(model, shares, ending):
    worker = Worker()
    passes = count()
    under_way = threading.Event()
    given_up = threading.Event()

    def stall(tokens):
        if next(passes) == 3:
            under_way.set()
            given_up.wait(60)

    shapes = watch(model, stall)
    model.room_to_write *= shares
    endless = job(model, "Why?", max_tokens=500, seconds=0.01 if ending is CallFailed else 60)
    other = job(model, "How so?")

    async def give_up():
        worker.submit(endless)
        worker.submit(other)
        await asyncio.to_thread(under_way.wait, 60)
        waiting = asyncio.ensure_future(endless.output())
        await asyncio.sleep(0)
        if ending is not CallFailed:
            waiting.cancel()
        with pytest.raises(ending):
            await waiting
        given_up.set()
        return await other.output()

    output = asyncio.run(give_up())
    worker.thread.shutdown()
    assert len(shapes) < 16
    assert_as_alone([other], [output])


def test_a_seats_timeout_is_reported(folder):
    seat = {"model": f"local/{folder}", "mode": "write", "timeout": 0.001, "retries": 0, "max_tokens": 2000}
    with pytest.raises(NoAnswerError, match=r"timeout: no complete reply within 0\.001 s"):
        Council(seats=[seat], protocol={"rounds": 1}).deliberate("Which?")


@pytest.mark.parametrize("how", ["deliberate_many", "run", "decide"])
def test_sixteen_calls_of_each_seat_share_a_batch(folder, tmp_path, monkeypatch, how):
    """Nothing starts until they all wait, so this ends only if the default limits let them, outside their deadline."""
    held, sizes = [], []
    submit, step = gateway._worker.submit, Batch.step

    def hold(call):
        held.append(call)
        if len(held) == 32:
            gateway._worker.thread.submit(lambda: list(map(submit, held)))

    monkeypatch.setattr(gateway._worker, "submit", hold)
    monkeypatch.setattr(Batch, "step", lambda batch: sizes.append(len(batch.rows)) or step(batch))
    seats = [{"name": f"s{n}", "model": f"local/{folder}", "temperature": n, "max_tokens": 2 + n} for n in (0, 1)]
    council = Council(seats=seats, protocol={"rounds": 1})
    questions = [Question(id=n, question=f"What is number {n}?") for n in range(16)]
    if how == "deliberate_many":
        list(council.deliberate_many(questions, return_exceptions=True))
    else:
        getattr(council, how)(questions, tmp_path / ("out.jsonl" if how == "run" else "out.csv"))
    assert sizes[-2:] == [32, 16]


@pytest.mark.models
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"])
def test_real_checkpoints_give_each_call_what_it_would_get_alone(name):
    model = load(name)
    shapes = watch(model)
    calls = [job(model, text, None, 0.8, 6 + 2 * n, seed=n) for n, text in enumerate(TEXTS)]
    calls += [job(model, text, CHOICES) for text in TEXTS]
    outputs = run(calls)
    assert any(1 < rows <= len(TEXTS) and width == 1 for rows, width in shapes)
    assert max(shapes)[0] > len(TEXTS)
    assert_as_alone(calls, outputs)
