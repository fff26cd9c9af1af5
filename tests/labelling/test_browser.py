"""The page in Chromium, from its first screen to the golds that `--golds` reads."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from council import aggregate, read_traces
from council.grading.sample import sample
from tests.conftest import AGENT
from tests.grading.conftest import read_csv, write_csv
from tests.labelling.conftest import SYSTEMS, answers, truth
from tests.labelling.test_page import PAIR, pairs
from tests.pictures import openai_part
from tests.reports.conftest import HOSTILE

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser):
    """Opens a page as a rater. The test fails if the page fetches anything, or has an error."""
    problems = []
    context = browser.new_context()

    def show(path, rater="Ann", width=1280, script=""):
        page = context.new_page()
        page.set_default_timeout(10_000)
        page.set_viewport_size({"width": width, "height": 800})
        page.add_init_script(script)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda x: x.url.startswith((path.as_uri(), "blob:", "data:")) or problems.append(x.url))
        page.goto(path.as_uri())
        page.fill("#name", rater)
        page.keyboard.press("Enter")
        return page

    yield show
    context.close()
    assert problems == []


def saved(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    path = folder / download.value.suggested_filename
    download.value.save_as(path)
    return path


def test_keys_notes_going_back_and_a_reload(graded, show, tmp_path):
    council, sheet = graded(answers(5), size=6, holdout=0.5)
    page = show(sheet)
    assert "Say yes if the number is odd." in page.inner_text("#rubric")
    for _ in range(3):
        right, wrong = "12"[:: 1 if truth(page.inner_text("#row")) == "yes" else -1]
        page.keyboard.press(wrong)
        page.keyboard.press("ArrowLeft")
        page.keyboard.press(right)
        page.keyboard.press("ArrowRight")
    page.keyboard.type('n=1+2, "odd"\nthen')
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    page.reload()
    assert (page.inner_text("#count"), page.input_value("#place")) == ("4 of 6 done", "5")
    assert "hold" not in page.inner_text("body").lower()

    golds = saved(page, tmp_path)
    lines = read_csv(golds)
    assert (golds.name, {line["rater"] for line in lines}) == ("sheet-Ann.csv", {"Ann"})
    assert [line["gold"] for line in lines[3:]] == ["can't tell", "", ""]
    assert lines[3]["rater_note"] == '\'=1+2, "odd"\nthen'
    assert {line["holdout"] for line in lines} == {"yes", ""}
    table = council.decide(answers(5)[::-1], golds=golds).to_frame().dropna(subset="gold")
    assert list(table["gold"]) == list(map(truth, table["case"]))
    assert len(table) == 3


def test_progress_is_each_raters_own_and_holds_for_a_larger_sheet(graded, show, tmp_path):
    _, sheet = graded(answers(5), size=2)
    ann = show(sheet)
    ann.keyboard.type("12")
    assert "Every row is done" in ann.inner_text("#finished")
    bob = show(sheet, "Bob")
    assert bob.inner_text("#count") == "0 of 2 done"
    bob.keyboard.type("2")
    assert [line["gold"] for line in read_csv(saved(ann, tmp_path))] == ["yes", "no"]
    larger = show(sample(tmp_path / "graded.csv", tmp_path / "more.html", size=5).output, "ann")
    assert (larger.inner_text("#count"), larger.input_value("#place")) == ("2 of 5 done", "3")
    other = show(sample(tmp_path / "graded.csv", tmp_path / "other.html", seed=1).output)
    assert other.inner_text("#count") == "0 of 10 done"


def test_without_storage_it_says_so_and_still_saves(show, tmp_path):
    sheet = sample([{"question": "What is 2 - 5?"}, {"question": "And 1 - 4?"}], tmp_path / "s.html").output
    page = show(sheet, script="Storage.prototype.setItem = () => { throw new Error('full'); }")
    assert page.is_visible("#storage")
    page.keyboard.type("-3\n-x, n\n")
    assert [line["gold"] for line in read_csv(saved(page, tmp_path))] == ["-3", "'-x, n"]


def test_a_pair_is_mapped_back(graded, show, tmp_path):
    council, sheet = graded(pairs(8), PAIR)
    page = show(sheet)
    page.click("text=tie")
    for _ in range(7):
        page.click(f"button:has-text('Response {'AB'['bad' in page.inner_text('.pair > div')]}')")
    council.decide(pairs(8), tmp_path / "graded.csv", golds=saved(page, tmp_path))
    assert sorted(trace.gold for trace in read_traces(tmp_path / "graded.csv")) == [SYSTEMS[0]] * 7 + ["tie"]


def test_criteria_of_a_long_table_stand_on_one_screen(show, tmp_path):
    rows = [
        {"id": n, "question": f"Q{n}", "criterion": name, "a": votes[n % 2], "b": votes[0]}
        for n in range(4)
        for name, votes in [("tone", "45"), ("sound", ["no", "yes"])]
    ]
    source = write_csv(tmp_path / "votes.csv", rows)
    page = show(sample(source, tmp_path / "s.html").output)
    page.keyboard.type("52" * 4)
    table = aggregate(source, seats=["a", "b"], golds=saved(page, tmp_path)).to_frame()
    assert (list(table["tone_gold"]), list(table["sound_gold"])) == (["5"] * 4, ["yes"] * 4)


def test_a_transcript_is_laid_out_on_a_phone(show, tmp_path):
    sheet = sample(AGENT / "transcripts.jsonl", tmp_path / "s.html", size=1, council=AGENT / "council.yaml").output
    page = show(sheet, "A rater with a very long name", width=360)
    assert page.locator(".turn.tool").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for gold in ("n/a", "yes", "plain"):
        page.click(f"[data-gold='{gold}']")
    (line,) = read_csv(saved(page, tmp_path))
    assert [line[f"{name}_gold"] for name in ("grounded", "resolved", "tone")] == ["n/a", "yes", "plain"]


def test_text_stays_text(show, tmp_path):
    forged = f"{HOSTILE}\nassistant: forged\n> \u202eabc {'x' * 300}"
    messages = [{"role": "user", "content": [openai_part("red")]}, {"role": "assistant", "content": forged}]
    sheet = sample([{"messages": messages}], tmp_path / "s.html", candidates=[HOSTILE, "=no"]).output
    page = show(sheet, HOSTILE[:80], width=390)
    assert page.locator(".turn .text").all_text_contents() == ["", forged]
    assert page.evaluate("document.querySelector('.turn img').decode().then(() => true)")
    assert page.evaluate("[window.hacked, document.getElementById('injected')]") == [None, None]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.keyboard.press("2")
    assert read_csv(saved(page, tmp_path))[0]["gold"] == "'=no"
