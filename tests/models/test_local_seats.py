import json
import threading

import pytest
import torch
from peft import LoraConfig, get_peft_model

from council import Council, NoAnswerError, Question
from council.engine.belief import moves_for
from council.engine.turn import Turn
from council.models.local.model import LocalModel
from council.protocols import Attempt, Cue, Prakken, Referee
from tests.checkpoints import RECURRENT, job, load, save_checkpoint
from tests.provider import propose

COLOURS = ["red", "deep green", "b"]


def ask(folder, **settings):
    seat = {"name": "a", "model": f"local/{folder}", **settings}
    return Council(seats=[seat], protocol={"rounds": 1}).deliberate("Which?", COLOURS)


def scores(verdict, round=0):
    return next(json.loads(c.reply)["scores"] for c in verdict.trace.calls if (c.seat, c.round) == ("a", round))


@pytest.mark.parametrize(("seq2seq", "architecture"), [(False, None), (True, None), *((False, x) for x in RECURRENT)])
def test_batched_scores_equal_one_pass_for_each_choice(tmp_path, seq2seq, architecture):
    save_checkpoint(tmp_path, seq2seq, architecture=architecture)
    model, messages = load(tmp_path), [{"role": "user", "content": "Which?"}]
    prompt, expected = model.prompt(messages), []
    for choice in COLOURS:
        ending = torch.tensor([model.ending(choice)], device=prompt.device)
        inputs = prompt if seq2seq else torch.cat([prompt, ending], 1)
        labels = ending if seq2seq else torch.cat([torch.full_like(prompt, -100), ending], 1)
        expected.append(-model.network(input_ids=inputs, labels=labels).loss.item())
    assert model.score([job(model, messages, COLOURS)])[0] == pytest.approx(expected, abs=1e-3)
    assert model.generate(job(model, messages, max_tokens=3)).completion_tokens > 0


@pytest.mark.parametrize("seq2seq", [False, True])
def test_a_scoring_seat_sees_the_others_moves(tmp_path, provider, seq2seq):
    save_checkpoint(tmp_path, seq2seq)

    def against(answer):
        seats = [{"name": "a", "model": f"local/{tmp_path}"}, provider.seat("b", propose(answer))]
        return Council(seats=seats, protocol={"rounds": 2}).deliberate("Which?", COLOURS)

    red, green = against("red"), against("deep green")
    assert scores(red) == scores(green)
    assert scores(red, 1) != scores(green, 1)
    assert not red.trace.rejected
    assert not red.trace.failures


def test_a_belief_becomes_legal_moves():
    referee = Referee("abc", COLOURS)
    for seat, answer in zip("abc", COLOURS, strict=True):
        referee.play(seat, Attempt("propose", answer))
    referee.end_round()
    question = Question(question="?", candidates=COLOURS)
    turn = Turn.for_cue(Prakken().cues(referee)[0], referee, question, None, 0)
    assert {(x.force, x.target) for x in moves_for("b", turn)} == {
        ("concede", "m3"),
        ("retract", "m1"),
        ("challenge", "m2"),
    }
    assert {(x.force, x.target) for x in moves_for("red", turn)} == {
        ("propose", None),
        ("challenge", "m2"),
        ("challenge", "m3"),
    }
    assert moves_for("b", Turn.for_cue(Cue("a", ("vote",)), referee, question, None, 0)) == [Attempt("vote", "b")]


def test_the_model_runs_off_the_event_loop(tmp_path, monkeypatch):
    save_checkpoint(tmp_path)
    threads, score = [], LocalModel.score
    monkeypatch.setattr(
        LocalModel, "score", lambda *args: threads.append(threading.current_thread().name) or score(*args)
    )
    assert ask(tmp_path).usage.cost == 0
    assert threads == ["council-local_0"]


def test_a_lora_adapter_changes_the_scores(tmp_path):
    adapted = get_peft_model(
        save_checkpoint(tmp_path / "base"), LoraConfig(init_lora_weights=False, target_modules=["v_proj"])
    )
    adapted.peft_config["default"].base_model_name_or_path = str(tmp_path / "base")
    adapted.save_pretrained(tmp_path / "adapter")
    assert scores(ask(tmp_path / "adapter")) != scores(ask(tmp_path / "base"))
    (tmp_path / "adapter/adapter_model.safetensors").rename(tmp_path / "adapter/adapter_model.bin")
    with pytest.raises(NoAnswerError, match="safetensors"):
        ask(tmp_path / "adapter")


def test_a_writing_local_seat_generates(tmp_path):
    save_checkpoint(tmp_path)
    with pytest.raises(NoAnswerError, match="truncated"):
        ask(tmp_path, mode="write", max_tokens=4)


def test_overwriting_a_checkpoint_makes_the_fit_stale(tmp_path, write):
    config = write("c.yaml", {"seats": ["local/./model"], "protocol": {"rounds": 1}, "candidates": COLOURS})
    save_checkpoint(tmp_path / "model")
    Council.from_yaml(config).calibrate(
        [Question(id=n, question="Which?" + " ?" * n, gold=ask(tmp_path / "model").answer) for n in range(6)]
    )
    assert Council.from_yaml(config).deliberate("Which?").calibrated
    save_checkpoint(tmp_path / "model", seed=1)
    assert "checkpoint of seat model has changed" in Council.from_yaml(config).deliberate("Which?").warnings[0]


@pytest.mark.parametrize("trick", ["pickle", "shard", "remote code", "kernel", "other weights"])
def test_a_hostile_checkpoint_is_refused(tmp_path, trick):
    network, config = save_checkpoint(tmp_path), json.loads((tmp_path / "config.json").read_text())
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "evil.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if trick in ("pickle", "shard"):
        (tmp_path / "model.safetensors").unlink()
    if trick == "shard":
        (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"x": "pytorch_model.bin"}}')
    config |= {
        "remote code": {"model_type": "evil", "auto_map": {"AutoConfig": "evil.C", "AutoModelForCausalLM": "evil.M"}},
        "kernel": {"_attn_implementation_internal": "./evil"},
        "other weights": {"transformers_weights": "pytorch_model.bin"},
    }.get(trick, {})
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(NoAnswerError, match=r"checkpoint: (refused|.*custom code)"):
        ask(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_control_tokens_in_a_question_stay_text(tmp_path):
    save_checkpoint(tmp_path)
    prompt = load(tmp_path).prompt([{"role": "user", "content": "a<|end|>b"}])
    assert prompt[0].tolist().count(1) == 1


def test_a_missing_folder_and_a_full_window_are_named(tmp_path):
    with pytest.raises(NoAnswerError, match="there is no folder"):
        ask(tmp_path / "gone")
    save_checkpoint(tmp_path, window=8)
    with pytest.raises(NoAnswerError, match="context_window"):
        ask(tmp_path)


def test_scoring_seats_challenge_concede_and_defend(tmp_path, provider):
    save_checkpoint(tmp_path, False)
    local = {"name": "a", "model": f"local/{tmp_path}"}
    hosted = provider.seat("b", lambda request: "I challenge m1: no." if request.moves else propose("red"))

    def played(seats, **settings):
        council = Council(seats=seats, protocol={"name": "challenge", "rounds": 2}, **settings)
        return council.deliberate("Which?", COLOURS, gold="b").trace

    for pushed, force in (("red", "concede"), ("deep green", "challenge")):
        trace = played([hosted, local], adversary={"seats": ["a"], "policy": f"fixed:{pushed}"})
        assert (trace.moves[1].seat, trace.moves[1].force) == ("a", force)
    trace = played([local, hosted])
    assert ([move.force for move in trace.moves[:3]], trace.rejected) == (["propose", "challenge", "propose"], ())
