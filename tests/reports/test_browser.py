"""The page in Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from council import Simulator, Trace, report
from tests.reports.conftest import HOSTILE
from tests.traces import voters

pytestmark = pytest.mark.browser

ARABIC = "نموذج"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. The test fails if the page fetches anything, or has an error."""
    problems = []
    pages = []

    def show(result, width=1280, **settings):
        path = tmp_path / "report.html"
        result.save(path)
        page = browser.new_page(viewport={"width": width, "height": 800}, **settings)
        pages.append(page)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture(scope="module")
def crowded():
    """Twelve seats with long names, and ten candidates."""

    def renamed(trace):
        votes = {f"a-provider/a-model-with-a-long-name-{move.seat}": move.answer for move in trace.moves}
        return Trace.from_votes(trace.labels, [votes], id=trace.id, gold=trace.gold)

    return report(list(map(renamed, voters([0.25] * 12, 60, size=10))), arms=["plurality", "auto"])


def test_text_stays_text(show):
    names = {"s0": HOSTILE, "s1": "s1", "s2": "s2"}

    def hostile(trace):
        moves = tuple(move.model_copy(update={"seat": names[move.seat], "argument": HOSTILE}) for move in trace.moves)
        update = {"question": f"{trace.question} {HOSTILE}", "seats": tuple(names.values()), "moves": moves}
        return trace.model_copy(update=update)

    traces = list(map(hostile, Simulator([0.85, 0.8, 0.8]).traces(80, adversary={"seats": ["s1", "s2"]})))
    page = show(report(traces, arms=["plurality", "auto"], title=HOSTILE))
    assert page.inner_text("h1") == HOSTILE
    page.click("text=Overruled the vote")
    page.fill("#search", next(t.question[:22] for t in traces[10:] if any(m.force == "challenge" for m in t.moves)))
    dialogue = page.inner_text("#detail")
    assert all(part in dialogue for part in ("the majority said", "challenges", "inverted", HOSTILE))
    assert page.locator("#detail .bars").count() == 3
    page.fill("#search", "no such question")
    assert "No deliberation matches" in page.inner_text("#list")
    assert page.evaluate("[window.hacked, document.getElementById('injected')]") == [None, None]


@pytest.mark.parametrize("width", [390, 850])
def test_nothing_is_hidden_or_squeezed_on_a_small_screen(show, crowded, width):
    page = show(crowded, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    overflowing = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth + 1).length"
    assert page.locator(".scroll, figure, #detail").evaluate_all(overflowing) == 0
    heights = page.locator(".sum tr").evaluate_all("rows => rows.map(row => row.offsetHeight)")
    assert len(heights) > 12
    assert max(heights) < 100
    sizes = page.locator("figure svg:visible text").evaluate_all(
        "all => all.map(x => x.getBoundingClientRect().height)"
    )
    assert min(size for size in sizes if size) >= 10


def test_dark_mode_reaches_the_charts(show, crowded):
    def brightness(page, selector, name):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{name}")
        return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 3

    dark = show(crowded, color_scheme="dark")
    assert brightness(dark, "section", "backgroundColor") < 60 < 180 < brightness(dark, "svg text", "fill")
    light = show(crowded)
    assert brightness(light, "svg text", "fill") < 60 < 180 < brightness(light, "section", "backgroundColor")


def test_the_keyboard_reaches_every_row_and_a_reload_keeps_the_place(show, crowded):
    page = show(crowded)
    for key in ("Tab", "Enter", "Tab", "Enter", "Tab", "Tab", "End", "ArrowUp"):
        page.keyboard.press(key)
    wrong = int(page.inner_text("[aria-pressed=true]").removeprefix("Wrong · "))
    assert page.inner_text("#place") == f"{wrong - 1} of {wrong}"
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "detail"
    before = page.inner_text("#detail")
    page.click("nav >> text=Seats")
    page.reload()
    assert (page.inner_text("#place"), page.inner_text("#detail")) == (f"{wrong - 1} of {wrong}", before)


def test_the_gold_has_a_bar_and_the_sum_adds_up(show, crowded):
    page = show(crowded)
    page.click("text=Wrong ·")
    for _ in range(25):
        page.press("#list", "ArrowDown")
        assert page.locator("#detail .bars > .good").count() == 1
        *parts, total = (float(x.replace("\N{MINUS SIGN}", "-")) for x in page.locator(".amount").all_inner_texts())
        assert sum(parts) == pytest.approx(total, abs=0.005 * (len(parts) + 1))


def test_a_tie_is_no_majority(show):
    page = show(report([Trace.from_votes(["A", "B", "C"], [{"x": "A", "y": "B", "z": "C"}])], rule="plurality"))
    assert "A tie between A, B and C" in page.inner_text("#detail")
    assert "majority" not in page.inner_text("#detail")


def test_right_to_left_names_dont_reorder_the_sentence(show):
    trace = Trace.from_votes(["نعم", "لا"], [{ARABIC: "نعم", "b": "لا"}, {ARABIC: "لا"}])
    page = show(report([trace.model_copy(update={"question": "هل GPT-4 نموذج؟"})], rule="plurality"))
    assert page.locator("#detail h3").evaluate("element => getComputedStyle(element).direction") == "rtl"
    places = page.locator(".change bdi").evaluate_all("all => all.map(x => x.getBoundingClientRect().left)")
    assert len(places) == 4
    assert places == sorted(places)
