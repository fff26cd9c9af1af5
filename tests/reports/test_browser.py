"""The page in Chromium or, with REPORT_BROWSER=firefox, in Firefox."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from council import Council, Simulator, Trace, report
from tests.pictures import openai_part, text, user
from tests.provider import propose
from tests.reports.conftest import HOSTILE
from tests.traces import ratings, two_systems, voters

pytestmark = pytest.mark.browser

IS_FIREFOX = os.environ.get("REPORT_BROWSER") == "firefox"
# Firefox's own build can't be told which to prefer.
MEDIA = dict.fromkeys(["color_scheme", "reduced_motion", "forced_colors", "contrast"], "null")
ARABIC = "نموذج"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if IS_FIREFOX:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=shutil.which("firefox-esr"))
        else:
            yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def settle(page):
    page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame) }")


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. The test fails if the page fetches anything, or has an error."""
    problems = []
    pages = []

    def show(result, width=1280, address="", unfolded=False, **settings):
        path = tmp_path / "report.html"
        result.save(path)
        page = browser.new_page(viewport={"width": width, "height": 740}, **MEDIA | settings)
        page.set_default_timeout(20_000)
        pages.append(page)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith((path.as_uri(), "data:")) or problems.append(request.url)
        )
        page.goto(path.as_uri() + address)
        if unfolded:
            page.evaluate("document.querySelectorAll('details').forEach(part => { part.open = true })")
            settle(page)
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
    assert "No row matches" in page.inner_text("#list")
    assert page.evaluate("[window.hacked, document.getElementById('injected')]") == [None, None]


@pytest.mark.parametrize("width", [390, 850])
def test_nothing_is_hidden_or_squeezed_on_a_small_screen(show, crowded, width):
    page = show(crowded, width, unfolded=True)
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


@pytest.mark.skipif(IS_FIREFOX, reason="its colour scheme can't be set")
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
    for key in ("Tab", "Enter", "Tab", "Enter", "Tab", "Tab", "Tab", "Tab", "End", "ArrowUp"):
        page.keyboard.press(key)
    wrong = int(page.inner_text("[aria-pressed=true]").rpartition(" ")[2])
    assert page.inner_text("#place") == f"{wrong - 1} of {wrong}"
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "detail"
    before = page.inner_text("#detail")
    page.click("nav >> text=Seats")
    page.reload()
    assert (page.inner_text("#place"), page.inner_text("#detail")) == (f"{wrong - 1} of {wrong}", before)


def test_the_gold_has_a_bar_and_the_sum_adds_up(show, crowded):
    page = show(crowded)
    page.click("text=Differs from its label ·")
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
    assert page.locator("#detail .text").evaluate("element => getComputedStyle(element).direction") == "rtl"
    places = page.locator(".change bdi").evaluate_all("all => all.map(x => x.getBoundingClientRect().left)")
    assert len(places) == 4
    assert places == sorted(places)


LONG = "a-provider/a-model-with-{}-in-the-middle-of-its-long-name"


@pytest.fixture(scope="module")
def systems():
    rows = [row | {"system": LONG.format(f"{row['system']}{n}")} for n in range(2) for row in two_systems(40, 40, n)]
    rows[3] |= dict.fromkeys("abc")
    return report(rows, arms=["plurality"])


def test_a_phones_first_screen_has_the_answer_and_what_voids_it(show, systems):
    page = show(systems, 390)
    assert "leads" in page.inner_text(".finding >> nth=0")
    bottoms = page.locator(".finding, #cautions p:first-child").evaluate_all(
        "all => all.map(x => x.getBoundingClientRect().bottom)"
    )
    assert max(bottoms) < 740
    page.click("#cautions a")
    assert page.inner_text("#place") == "1 of 1"
    assert "No verdict" in page.inner_text("#detail")


def test_any_two_systems_can_be_chosen_and_linked_to(show, systems):
    page = show(systems)
    page.select_option("#first", LONG.format("old1"))
    page.select_option("#second", LONG.format("new0"))
    before = page.inner_text("#pair")
    assert all(part in before for part in ("points", LONG.format("old1"), LONG.format("new0")))
    page.reload()
    assert (page.inner_text("#pair"), page.input_value("#first")) == (before, LONG.format("old1"))
    page.click("#apart > details > summary")
    page.click("#apart details details summary >> nth=0")
    page.click("#apart .pair a >> nth=0")
    assert LONG.format("old1") in page.inner_text("#detail h3")


def test_a_link_opens_its_row_or_says_that_it_is_gone(show, systems):
    wanted = f"q7/{LONG.format('old0')}"
    page = show(systems, address=f"#rows?row={wanted}&show=failed")
    assert wanted in page.inner_text("#detail h3")
    page.click("nav >> text=Seats")
    assert page.locator("#seats table").is_visible()
    again = show(systems, address=page.evaluate("location.hash"))
    assert wanted in again.inner_text("#detail h3")
    gone = show(systems, address="#rows?row=q999")
    assert gone.inner_text("#detail") == "The link is to the row q999, which is not on this page."


def test_the_least_sure_unlabelled_rows_come_first(show, systems):
    page = show(systems)
    page.click("text=No label ·")
    page.select_option("#sort", "unsure")
    found = page.evaluate("matches.filter(row => row.answer).map(row => [row.confidence, row.gold ?? null])")
    assert (found, {gold for _, gold in found}) == (sorted(found), {None})
    assert found[0] < found[-1]


def test_a_change_of_height_moves_nothing(show, crowded):
    page = show(crowded, 390, unfolded=True)
    page.evaluate("document.getElementById('seats').scrollIntoView()")
    top = "document.getElementById('seats').getBoundingClientRect().top"
    before = page.evaluate(top)
    page.set_viewport_size({"width": 390, "height": 660})
    settle(page)
    assert page.evaluate(top) == pytest.approx(before, abs=1)


def test_no_name_is_cut(show, systems):
    levels = ["strongly disagree", "somewhat disagree", "neither", "somewhat agree", "strongly agree"]
    rated = [{name: x if name == "id" else levels[x - 1] for name, x in row.items()} for row in ratings(50)]
    cut = """all => all.filter(x => getComputedStyle(x).overflowX == 'hidden' && !x.matches('.start')
        && (x.scrollWidth > x.clientWidth + 1 || x.scrollHeight > x.clientHeight + 1)).map(x => x.textContent)"""
    for result in (systems, report(rated, scale=levels, arms=["plurality"])):
        page = show(result, 390, unfolded=True)
        assert page.locator("main *").evaluate_all(cut) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(level in page.inner_text(".matrix >> nth=0") for level in levels)


def test_a_conversation_is_shown_as_it_was_judged_and_can_be_found(show, provider):
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
    messages = [user(text(HOSTILE), openai_part("red")), {"role": "assistant", "tool_calls": [call]}]
    seats = [provider.seat("a", lambda x: propose("yes", "Plain" if "Hello" in str(x.body) else "A zebra"))]
    council = Council(seats=seats, candidates=["yes", "no"], protocol={"rounds": 1})
    verdicts = council.decide([{"id": "x", "messages": [user(text("Hello"))]}, {"id": "y", "messages": messages}])
    page = show(report(verdicts))
    for words in ("zebra", f"chatcmpl-{verdicts[1].id}"):
        page.fill("#search", words)
        assert (page.inner_text("#place"), page.inner_text("#detail h3.name")) == ("1 of 1", "y Link")
    assert HOSTILE in page.inner_text(".turn.asks")
    assert "refund" in page.inner_text(".turn.tool")
    page.wait_for_selector(".turn.asks img")
    assert page.locator(".turn.asks img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0


def test_two_chances_add_up(show, systems):
    assert show(systems).evaluate("[percent(0.1725), percent(0.8275)]") == ["17.2%", "82.8%"]
