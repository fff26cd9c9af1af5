import ast
import logging
import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest

import council as package
from council import Council, InputError
from council.base.notices import NoticeCode
from council.config.schema import CouncilConfig, CouncilSettings
from tests.provider import error, honest, numbered, propose

ROOT = Path(__file__).parent.parent


def test_the_typed_keywords_are_the_files_keys():
    assert list(CouncilSettings.__annotations__) == list(CouncilConfig.model_fields)
    assert [key for key in CouncilConfig.model_fields if f"{key}:" not in Council.__doc__] == []
    with pytest.raises(InputError, match="did you mean 'seats'"):
        Council(seets=3)


def test_mypy_holds_a_users_script_to_them(write, python, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    slow_to_read = "litellm.*,torch.*,transformers.*,ray.*,peft.*,datasets.*,huggingface_hub.*,matplotlib.*"
    write("mypy.ini", f"[mypy]\nfollow_imports = silent\n[mypy-{slow_to_read}]\nfollow_imports = skip\n")
    script = """\
from council import Council
council = Council(seats=["openai/a", {"model": "openai/b", "rpm": 9}], protocol={"rounds": 2})
answers: list[str] = [v.answer for v in council.deliberate_many("q.jsonl")]
Council(seets=3)
Council.from_yaml("c.yaml", max_error="low")
[v.answer for v in council.deliberate_many(["?"], return_exceptions=True)]
"""
    ran = python("-m", "mypy", write("script.py", script))
    assert re.findall(r"script.py:(\d+): error", ran.out) == ["4", "5", "6"], ran.out


def test_config_fit_and_check(provider, write, tmp_path):
    seats = [provider.seat("a", lambda r: honest(r) if "number" in r.text else propose("an elephant"))]
    council = Council.from_yaml(write("c.yaml", {"seats": seats, "protocol": {"rounds": 1}}))
    assert (council.config.seats[0].name, council.config.calibration) == ("a", tmp_path / "c.fit.json")
    assert (council.fit, [notice.code for notice in council.check().notices]) == (None, ["no_fit"])
    assert council.calibrate(numbered(16)) == council.fit == Council.from_yaml(tmp_path / "c.yaml").fit
    assert (council.check().ok, council.check().calibrated) == (True, True)


def test_the_version(cli):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (package.__version__, cli("--version").out) == (version, f"council {version}\n")


def test_front_ends_use_only_what_is_public():
    for path in [*ROOT.glob("council/cli/*.py"), *ROOT.glob("council/server/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                assert ast.unparse(node.value) == "self", f"{path}: {ast.unparse(node)}"


def test_notices_have_codes_and_warnings_are_their_text(provider):
    seats = [provider.seat("a", propose("yes")), provider.seat("b", propose("no")), provider.seat("c", error(401))]
    verdict = Council(seats=seats).deliberate("Well?", ["yes", "no"])
    assert [notice.code for notice in verdict.notices] == ["no_fit", "seat_failed", "tie"]
    assert verdict.warnings == [notice.message for notice in verdict.notices]


def test_every_code_is_in_the_manual():
    documented = re.findall(r"^\| `(\w+)`", (ROOT / "docs/notices.md").read_text(), re.M)
    assert sorted(documented) == sorted(get_args(NoticeCode))


@pytest.mark.parametrize("arguments", [("-v", "ask"), ("ask", "-vv")])
def test_logging_is_silent_until_asked_and_holds_no_key(provider, write, cli, monkeypatch, arguments):
    monkeypatch.setenv("MINE", "my-own-secret")
    monkeypatch.setattr(logging.getLogger("council"), "handlers", [logging.NullHandler()])
    monkeypatch.setattr(logging.getLogger("council"), "level", logging.NOTSET)
    echo = provider.seat("b", lambda r: error(401, f"\x1b[2J {r.headers['authorization']}"), api_key_env="MINE")
    config = write("c.yaml", {"seats": [provider.seat("a", propose("yes")), echo]})
    assert "INFO" not in cli("ask", config, "Well?").err
    log = cli(*arguments, config, "Well?").err
    assert "INFO seat b, attempt 1: auth" in log
    assert ("DEBUG seat a answered" in log) == ("-vv" in arguments)
    assert "secret" not in log
    assert "\x1b" not in log
