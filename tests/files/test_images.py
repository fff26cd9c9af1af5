"""Images, from a row to its question, and from a trace to the disk and back."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

from council import Council, InputError, Question, read_questions, read_traces, write_traces
from council.files.tables.writing import write_table
from council.protocols import images
from council.protocols.images import Image
from tests.pictures import anthropic_part, data_url, encoded, openai_part, picture, text, user
from tests.provider import numbered, propose

RED, BLUE = Image.of(picture("red")), Image.of(picture("blue"))
LINK = "https://pictures.test/a.png?signature=secret"
SAMPLE = Path(__file__).parent.parent / "samples" / "images1"


def read(row, **settings):
    (question,) = read_questions([row] if isinstance(row, dict) else row, **settings)
    return question


@pytest.fixture
def council(provider, write):
    def council(**settings):
        seats = [provider.seat(name, propose("yes")) for name in "ab"]
        usual = {"seats": seats, "protocol": {"rounds": 1}, "candidates": ["yes", "no"]}
        return Council.from_yaml(write("c.yaml", {k: v for k, v in (usual | settings).items() if v is not None}))

    return council


@pytest.fixture
def table(tmp_path, write):
    (tmp_path / "data" / "in").mkdir(parents=True)
    for colour in ("red", "blue"):
        (tmp_path / "data" / "in" / f"{colour}.png").write_bytes(picture(colour))
    (tmp_path / "outside.png").write_bytes(picture("green"))
    return lambda *rows: write("data/t.jsonl", list(rows))


@pytest.mark.parametrize(
    "part",
    [
        openai_part("red"),
        anthropic_part("red"),
        {"type": "image_url", "image_url": data_url("red")},
        {"type": "input_image", "image_url": data_url("red"), "file_id": None},
        {"type": "image", "data": encoded("red"), "mimeType": "image/jpeg"},
        {"type": "image", "image": data_url("red")},
        text(data_url("red")),
    ],
)
@pytest.mark.parametrize("form", [list, json.dumps])
def test_a_chat_part(part, form):
    question = read({"messages": form([user(text("What?"), part)])})
    assert (question.question, question.images[0].url) == ("What?\n[image 1]", data_url("red"))


@pytest.mark.parametrize(
    "message",
    [
        user({"type": "tool_result", "tool_use_id": "1", "content": [anthropic_part("red")]}),
        {"role": "tool", "tool_call_id": "1", "content": json.dumps([anthropic_part("red")])},
        {"type": "function_call_output", "call_id": "1", "output": [{"type": "image", "data": encoded("red")}]},
        {"role": "user", "content": "This.", "images": [encoded("red")]},
        {"role": "user", "parts": [{"inline_data": {"mime_type": "image/png", "data": encoded("red")}}]},
        {"role": "assistant", "content": f"Here: ![a square]({data_url('red')})."},
    ],
)
def test_an_image_anywhere_in_a_conversation(message):
    question = read({"messages": [user(text("Look.")), message]})
    assert question.images == (RED,)
    assert "[image 1]" in question.question
    assert "iVBOR" not in question.model_dump_json()


def test_they_are_numbered_as_shown_and_text_cannot_claim_one():
    parts = [openai_part("blue"), text("[image 1] ⟦attachment 0⟧"), openai_part("red"), anthropic_part("blue")]
    question = read({"messages": [user(*parts)]})
    assert question.question == "[image 1]\n(image 1) (attachment 0)\n[image 2]\n[image 1]"
    assert question.images == (BLUE, RED)


@pytest.mark.parametrize("words", ["[image 1] is missing.", "Is data:image/png;base64,iVBORw0KGgo valid?"])
def test_text_without_images_keeps_its_fingerprint(words):
    assert read({"question": words}) == Question(question=words)
    assert Question(question="Why?").id == "354b0fd6103e4783"


@pytest.mark.parametrize(
    "template", ["{{ messages[1].content }}", "{{ messages[1] | tojson }}", "{{ 'a' ~ messages[1] }}"]
)
def test_a_template_shows_only_those_that_it_reaches(council, template):
    audio = {"type": "input_audio", "input_audio": {"data": "AAAA"}}
    row = {"messages": [user(openai_part("red"), audio), user(anthropic_part("blue"))], "unused": data_url("green")}
    trace = council(task={"template": template}).deliberate(row).trace
    assert (trace.images, "[image 1]" in trace.question) == ((BLUE,), True)
    assert "iVBOR" not in trace.model_dump_json()


def test_a_cell_of_data_urls_needs_no_flag():
    question = read({"question": "What?", "photo": data_url("red"), "reference": data_url("blue")})
    assert (question.question, question.images) == ("What?\nphoto: [image 1]", (RED,))
    late = [*({"question": f"{n}?"} for n in range(60)), {"question": "?", "photo": data_url("red")}]
    with pytest.raises(InputError, match=r"row 61: .*--column image=photo"):
        list(read_questions(late))


def test_a_text_or_a_question_in_python(council):
    trace = council().deliberate(f"Is {data_url('red')} like it?", context=data_url("blue")).trace
    assert (trace.context, trace.question, trace.images) == ("[image 1]", "Is [image 2] like it?", (BLUE, RED))
    asked = Question(question="[image 1] or [image 2]?", candidates=["yes", "no"], images=[picture("red"), LINK])
    for trace in (council().deliberate(asked).trace, council().decide([asked])[0].trace):
        assert pickle.loads(pickle.dumps(trace)).as_question().content() == asked.content()
        assert [image.url for image in trace.as_question().images] == [data_url("red"), LINK]


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        (None, "What?\nphoto: [image 1]\nmore: - [image 2]"),
        ("{{ more[0] }} {{ question }}", "[image 1] What?\nphoto: [image 2]"),
    ],
)
def test_columns_of_files(council, table, template, shown):
    path = table({"question": "What?", "photo": "in/red.png", "more": '["in\\\\blue.png"]'})
    grader = council(task={"instructions": "Look.", "template": template})
    (verdict,) = grader.deliberate_many(path, columns={"image": ["photo", "more"]})
    assert (verdict.trace.question, set(verdict.trace.images)) == (shown, {RED, BLUE})


def test_a_pair_of_files(provider, council, table):
    grader = council(candidates=None, pair=["left", "right"], seats=[provider.seat("p", propose("A"))])
    path = table({"left": "in/red.png", "right": "in/blue.png"})
    (verdict,) = grader.deliberate_many(path, columns={"image": ["left", "right"]})
    assert (verdict.trace.candidates, verdict.trace.images) == (
        {"left": "[image 1]", "right": "[image 2]"},
        (RED, BLUE),
    )


def test_bytes_in_parquet_and_an_address(tmp_path):
    cells = [[{"bytes": picture("red", "JPEG"), "path": "gone.jpg"}, LINK]]
    write_table(path := tmp_path / "t.parquet", ["a", "b"], cells)
    question = read(path, columns={"image": ["a", "b"]})
    assert question.row == {}
    assert [image.url for image in question.images] == [f"data:image/jpeg;base64,{encoded('red', 'JPEG')}", LINK]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../outside.png", "outside the table's folder"),
        ("{tmp}/outside.png", "outside the table's folder"),
        ("link.png", "outside the table's folder"),
        ("up/outside.png", "outside the table's folder"),
        ("loop", "no such file|can't be read"),
        ("in", "no such file"),
        ("a\0b", "null"),
        ("t.jsonl", "not a PNG"),
    ],
)
def test_only_pictures_under_the_tables_folder_are_read(table, tmp_path, name, cause):
    for link, target in {"link.png": "outside.png", "up": "", "loop": "data/loop"}.items():
        (tmp_path / "data" / link).symlink_to(tmp_path / target)
    with pytest.raises(InputError, match=f"line 1: image .*({cause})"):
        read(table({"question": "?", "photo": name.format(tmp=tmp_path)}), columns={"image": "photo"})


def test_no_other_path_is_opened(table, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path / "data")
    with pytest.raises(InputError, match="a table that is a file"):
        read({"question": "?", "photo": "in/red.png"}, columns={"image": "photo"})
    with pytest.raises(InputError, match="data URL or an http"):
        read(table({"messages": [user({"type": "image_url", "image_url": {"url": "in/red.png"}})]}))
    assert not read(table({"question": "?", "image": "in/red.png"})).images
    assert "--column image=image shows them" in caplog.text


def test_the_limits(monkeypatch):
    with pytest.raises(InputError, match="at most 100 images"):
        read({"messages": [user(*(openai_part((n, 0, 0)) for n in range(101)))]})
    with pytest.raises(InputError, match="damaged"):
        read({"question": "?", "photo": data_url("red")[:-24]})
    monkeypatch.setattr(images, "MAX_IMAGE_BYTES", 50)
    with pytest.raises(InputError, match="at most 50 bytes"):
        read({"messages": [user(openai_part("red"))]})


def test_a_changed_file_is_played_again(provider, council, table, tmp_path):
    path = table(*({"id": name, "question": "?", "photo": f"in/{name}.png"} for name in ("red", "blue")))
    for calls in (4, 4, 6):
        if calls == 6:
            (path.parent / "in" / "red.png").write_bytes(picture("pink"))
        council().decide(path, tmp_path / "graded.csv", columns={"image": "photo"})
        assert len(provider.requests) == calls


def test_a_changed_file_loses_its_label(cli, council, table, write, tmp_path):
    path = table(*({"id": name, "question": "?", "photo": f"in/{name}.png"} for name in ("red", "blue")))
    council().decide(path, tmp_path / "graded.csv", columns={"image": "photo"})
    assert cli("sample", "graded.csv", "-o", "sheet.csv").code == 0
    sheet = write("labels.csv", (tmp_path / "sheet.csv").read_text().replace(",\n", ",yes\n"))

    def golds():
        verdicts = council().decide(path, tmp_path / "graded.csv", golds=sheet, columns={"image": "photo"})
        return [verdict.trace.gold for verdict in verdicts]

    assert golds() == ["yes", "yes"]
    (path.parent / "in" / "red.png").write_bytes(picture("pink"))
    assert golds() == golds() == [None, "yes"]
    assert "image files of 1 rows" in cli("aggregate", "graded.csv", "--golds", sheet, "-o", "again.csv").err


def stored_with_base64(folder):
    return [x.name for x in folder.iterdir() if x.is_file() and b"iVBOR" in x.read_bytes()]


def test_each_is_kept_once_for_all_criteria(cli, council, write, tmp_path):
    rows = [{"messages": [user(text(f"{n}?"), openai_part("red"))], "x_gold": "yes", "y_gold": "no"} for n in range(3)]
    grader = council(criteria={"x": "Is it?", "y": "Is it not?"}, task={"template": "{{ messages }}"})
    grader.decide(write("t.jsonl", rows), tmp_path / "graded.csv")
    grader.calibrate(rows)
    assert cli("report", "graded.x.traces.jsonl", "-o", "report.html").code == 0
    for folder in ("graded.images", "c.images"):
        assert [x.read_bytes() for x in (tmp_path / folder).iterdir()] == [picture("red")]
    assert (tmp_path / "report.html").read_text().count(encoded("red")) == 1
    assert sorted(set(stored_with_base64(tmp_path)) - {"report.html"}) == ["graded.csv", "t.jsonl"]


def test_a_run_resumes_and_its_traces_can_be_copied_and_asked_again(council, tmp_path):
    rows = [{"messages": [user(openai_part("red"), {"type": "image_url", "image_url": {"url": LINK}})]}]
    assert [council().run(rows, tmp_path / "run.jsonl").written for _ in range(2)] == [1, 0]
    assert "secret" not in (tmp_path / "run.jsonl").read_text()
    write_traces(copy := tmp_path / "elsewhere" / "copy.jsonl", read_traces(tmp_path / "run.jsonl"))
    shutil.rmtree(tmp_path / "run.images")
    (trace,) = read_traces(copy)
    for asked in (council().deliberate(trace).trace, read(copy)):
        assert (asked.content(), [x.url for x in asked.images]) == (trace.content(), [data_url("red"), LINK])
    (without,) = read_traces(tmp_path / "run.jsonl")
    with pytest.raises(InputError, match=r"is not in .*run\.images"):
        council().deliberate(without)


@pytest.mark.parametrize("is_lost", [False, True])
def test_feedback_is_asked_again_with_its_images(council, tmp_path, is_lost):
    first = council()
    first.calibrate(numbered(16))
    verdict = first.deliberate({"question": "What?", "photo": data_url("red")})
    first.feedback(verdict.id, "yes")
    assert not stored_with_base64(tmp_path)
    if is_lost:
        shutil.rmtree(tmp_path / "c.images")
    fit = council(task="Look closely.").calibrate(numbered(16))
    assert ("feedback_dropped" in [notice.code for notice in fit.notices]) == is_lost
    assert [x.images for x in read_traces(tmp_path / "c.traces.jsonl") if x.images] == ([] if is_lost else [(RED,)])


def test_the_stored_form(tmp_path, write):
    (trace,) = read_traces(SAMPLE / "run.jsonl")
    assert (trace.id, trace.question) == (trace.content(), "[image 1]\n[image 2]")
    assert [image.url[:22] for image in trace.images] == ["data:image/png;base64,", "https://pictures.test/"]
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    next(tmp_path.glob("run.images/*.png")).write_bytes(picture("green"))
    with pytest.raises(InputError, match="has been changed"):
        read(tmp_path / "run.jsonl")
    with pytest.raises(InputError, match="fingerprint"):
        read_traces(write("bad.jsonl", [trace.model_dump() | {"images": [{"fingerprint": "../x"}]}]))
