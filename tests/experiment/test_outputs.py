import csv
import html
import json
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from council import experiment
from tests.experiment.conftest import PRICE, actor

HOSTILE = ["a_b&%\\", "=1+1 [x](y) | <b>*$x^2$ #{~}`", "Łódź 中文 😀 ../--"]


@pytest.fixture
def hostile(grid):
    first, second, third = HOSTILE
    return grid(
        questions={first: "quiz.jsonl"}, protocols={second: {"rounds": 1}}, adversaries={"clean": None, third: {"k": 1}}
    )


def test_names_stay_text_in_tables_and_figures(hostile, cli, tmp_path):
    ran = cli("experiment", hostile, "-o", "out")
    assert ran.code == 0, ran.err
    assert "Paid in this run: 32 calls, $0.3200" in ran.out
    out = tmp_path / "out"
    _, row = csv.DictReader((out / "results.csv").read_text().splitlines())
    assert [row["questions"], row["protocol"], row["adversary"]] == [HOSTILE[0], f"'{HOSTILE[1]}", HOSTILE[2]]
    assert (row["accuracy_difference_low"], row["size"]) == ("n/a", "8")
    page = MarkdownIt().enable("table").render((out / "results.md").read_text())
    assert f"<h3>{html.escape(' / '.join(HOSTILE))}</h3>" in page
    assert f">Accuracy, {HOSTILE[2]}: {html.escape(HOSTILE[0])}</th>" in page
    starts = sorted(path.read_bytes()[:4] for path in out.glob("figures/[!.]*"))
    assert starts == [b"%PDF"] * 3 + [b"\x89PNG"] * 3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(hostile, tmp_path):
    experiment(hostile, tmp_path / "out")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "results.tex"]
    done = subprocess.run(command, cwd=tmp_path / "out", capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_a_changed_output_is_kept(grid, tmp_path):
    experiment(grid(), tmp_path / "out", budget=0)
    (tmp_path / "out/results.tex").write_text("Mine.")
    result = experiment(grid(), tmp_path / "out", budget=0)
    assert [notice.code for notice in result.notices].count("kept_aside") == 1
    assert (tmp_path / "out/results.earlier.tex").read_text() == "Mine."


def test_the_resolved_files_are_the_same_experiment(grid, tmp_path):
    keys = {"adversaries": {"clean": None, "one": {"k": 1}}, "protocols": {"p": {"rounds": 1, "temperature": None}}}
    first = experiment(grid(**keys), tmp_path / "out")
    again = experiment(tmp_path / "out/rerun/experiment.yaml", tmp_path / "out")
    assert (again.paid.calls, again.cells, again.notices) == (0, first.cells, first.notices)
    manifest = json.loads((tmp_path / "out/rerun/manifest.json").read_text())
    assert (manifest["seeds"], manifest["questions"]["quiz"]["count"]) == ([0], 8)
    assert all((tmp_path / "out" / x["traces"][0]).exists() for x in manifest["conditions"])


def test_no_key_is_written(grid, provider, write, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-from-the-environment")
    address = provider.url.replace("//", "//me:sk-in-the-address@")
    seats = [
        provider.seat("a", actor, price=PRICE, api_key_env="MY_KEY"),
        provider.seat("b", actor, price=PRICE, api_base=address),
        provider.seat("c", actor, price=PRICE, extra_body={"api_token": "sk-in-the-body"}),
    ]
    write("council.yaml", {"seats": seats})
    experiment(grid(), tmp_path / "out")
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file() and b"sk-" in path.read_bytes()] == []
