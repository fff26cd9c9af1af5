"""`agreement`, from a user's table to its figures."""

import csv
import json
import random
from itertools import permutations

import pytest
from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix, precision_recall_fscore_support

from council import Council, InputError, aggregate, agreement
from tests.provider import honest, numbered
from tests.raters import OTHER, lines_of, save, study
from tests.traces import pair_votes, ratings

IGNORED = {"columns": {"ignore": "topic"}}


def codes(found):
    return {notice.code for notice in found.notices}


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def assert_as_scikit_learn(found, golds, answers, weights=None, parts=None):
    labels, same = list(found.classes), {"sample_weight": parts}
    assert found.accuracy.value == pytest.approx(accuracy_score(golds, answers, **same))
    assert found.kappa.value == pytest.approx(cohen_kappa_score(golds, answers, labels=labels, weights=weights, **same))
    precision, recall, *_ = precision_recall_fscore_support(golds, answers, labels=labels, **same)
    assert [x.precision.value for x in found.classes.values()] == pytest.approx(precision)
    assert [x.recall.value for x in found.classes.values()] == pytest.approx(recall)
    counts = [list(x.values()) for x in found.confusion.values()]
    assert counts == confusion_matrix(golds, answers, labels=labels, **same).tolist()


def test_the_figures_on_a_scale_are_scikit_learns():
    rows = ratings(150)
    verdicts = aggregate(rows, scale=range(1, 6))
    found, golds = agreement(verdicts), [str(row["gold"]) for row in rows]
    assert found.is_weighted
    assert_as_scikit_learn(found, golds, [x.answer for x in verdicts], "quadratic")
    assert_as_scikit_learn(found.seats["b"], golds, [str(row["b"]) for row in rows], "quadratic")


def test_split_rows_count_in_part():
    rows, golds = study(raters=(0.85, 0.85))
    verdicts = aggregate(rows, golds=lines_of(golds), **IGNORED)
    found = agreement(verdicts)
    both = [gold for its in golds for gold in its.values()]
    assert_as_scikit_learn(found, both, [x.answer for x in verdicts] * 2, parts=[0.5] * 400)
    assert found.between_raters.value == pytest.approx(cohen_kappa_score(both[:200], both[200:]))
    assert found.labels == 200 and "raters_split" in codes(found)


def test_raters_are_pooled_on_the_rows_that_they_share():
    rows, golds = study(90, raters=(0.9, 0.8, 0.85))
    golds[2] = dict(list(golds[2].items())[:40])
    found = agreement(rows, golds=lines_of(golds), by="topic")
    pairs = [(one[name], other[name]) for one, other in permutations(golds, 2) for name in one.keys() & other]
    assert found.between_raters.value == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))
    assert agreement(rows, golds=lines_of(golds[::-1]), by="topic").between_raters == found.between_raters
    assert {name: x.rows for name, x in found.raters.items()} == {"r0": 90, "r1": 90, "r2": 40}


@pytest.mark.parametrize("settlers", [1, 2])
def test_settling_the_split_rows_leaves_the_raters_kappa_as_it_was(settlers):
    rows, (one, other, third) = study(120, raters=(0.9, 0.9, 0.9))
    settled = {name: gold for name, gold in third.items() if one[name] != other[name]}
    found = agreement(rows, golds=lines_of([one, other, *[settled] * settlers]), **IGNORED)
    assert found.between_raters.value == pytest.approx(cohen_kappa_score(list(one.values()), list(other.values())))
    assert list(found.raters) == ["r0", "r1"] and "raters_settled" in codes(found)


@pytest.mark.parametrize(
    ("count", "seats", "raters", "finding"),
    [
        (300, 0.7, 0.97, "worse"),
        (300, 0.97, 0.8, "better"),
        (700, 0.92, 0.98, "as well"),
        (15, 0.99, 0.7, "can't tell"),
    ],
)
def test_whether_the_council_is_as_good_as_a_rater(count, seats, raters, finding):
    rows, golds = study(count, [seats] * 3, [raters] * 2)
    assert agreement(rows, golds=lines_of(golds), **IGNORED).as_a_rater.finding == finding


def test_the_council_is_fitted_without_the_rater_that_it_is_scored_by(tmp_path):
    rows, _ = study(120, seats=(0.7, 0.7, 0.7))
    golds = [{row["id"]: row[seat] for row in rows} for seat in "ab"]
    aggregate(rows, tmp_path / "graded.csv", golds=lines_of(golds), **IGNORED)
    # Fitted on either rater, it copies that rater's seat, and so agrees with the other just as that rater does.
    found = agreement(tmp_path / "graded.csv")
    assert [x.difference.value for x in found.raters.values()] == pytest.approx([0, 0])


def test_no_figure_depends_on_the_order_of_the_rows():
    rows, golds = study(120, hard=0.5)
    rows = [row | {"group": f"g{number // 4}"} for number, row in enumerate(rows)]
    found = agreement(rows, golds=lines_of(golds), by="topic")
    random.Random(0).shuffle(rows)
    assert agreement(rows, golds=lines_of(golds), by="topic").model_dump() == found.model_dump()


def test_rows_that_err_together_widen_the_interval():
    rows, [golds] = study(40, raters=[0.85])
    copies = [
        row | {"id": f"{row['id']}-{n}", "question": f"{row['id']} {n}", "gold": golds[row["id"]]}
        for row in rows
        for n in range(6)
    ]
    apart = agreement(copies, **IGNORED).seats["a"].accuracy.interval
    grouped = agreement([row | {"group": row["id"][:-2]} for row in copies], **IGNORED).seats["a"].accuracy.interval
    assert grouped[1] - grouped[0] > 2 * (apart[1] - apart[0])


def test_labels_that_lean_to_a_topic_are_weighted():
    rows, [golds] = study(800, seats=[1, 1, 1], raters=[1], hard=0.6)
    some = {name: golds[name] for n, name in enumerate(golds) if n % 4 == 1 or n % 5 == 0}
    found = agreement(rows, golds=some, by="topic")
    assert found.seats["a"].accuracy.value == pytest.approx(0.85, abs=0.03)
    assert "labels_weighted" in codes(found)


def test_what_is_undefined_is_none_and_no_interval_is_empty():
    rows = [{"id": n, "gold": "pass", "a": "pass", "b": "pass"} for n in range(30)]
    found = agreement(rows, candidates=["pass", "fail"])
    assert found.accuracy.interval == pytest.approx((0.905, 1), abs=0.01)
    assert found.kappa.value is found.classes["fail"].recall.interval is found.between_raters.value is None
    assert "every gold is 'pass'" in str(found)
    json.dumps(found.model_dump(mode="json"), allow_nan=False)


def test_missing_verdicts_and_votes_are_counted():
    rows, [golds] = study(60, raters=[1])
    rows = [row | dict.fromkeys("abc" if n < 4 else "c" * (n < 10)) for n, row in enumerate(rows)]
    found = agreement(rows, golds=golds, **IGNORED)
    assert (found.labels, found.unanswered, found.seats["c"].unanswered) == (56, 4, 10)
    assert "no_answer" in codes(found) and str(found).startswith("Agreement with 60 labels (4 of them left out")


def test_abstentions_count_and_a_table_needs_no_votes():
    ways = [("pass", 0.9, False)] * 16 + [("fail", 0.9, False)] * 4 + [("fail", 0.6, True)] * 5
    rows = [
        {"id": n, "verdict": "pass", "confidence": p, "calibrated": False, "p_pass": p, "p_fail": 1 - p}
        | {"abstained": abstained, "reason": "", "warnings": "", "gold": gold}
        for n, (gold, p, abstained) in enumerate(ways)
    ]
    found = agreement(rows)
    assert (found.accuracy.value, found.abstained, found.accuracy_when_sure.value) == (0.64, 5, 0.8)
    assert not found.seats and "abstained on 5" in str(found)


def test_a_pairs_two_orders_are_one_seat():
    rows = pair_votes(100)
    found = agreement(rows)
    right = [row[name] == row["gold"] for row in rows for name in ("fair", "fair:swapped")]
    assert set(found.seats) == {"fair", "swayed"}
    assert found.seats["fair"].accuracy.value == pytest.approx(sum(right) / 200)


def test_open_answers_have_no_classes():
    rows = [
        {"id": n, "question": f"{n}?", "gold": n, "a": n, "b": n + n % 2, "c": n + 2 * (n % 5 == 0)} for n in range(300)
    ]
    found = agreement(rows)
    assert not found.classes and not found.confusion
    assert (found.seats["b"].accuracy.value, found.seats["c"].accuracy.value) == pytest.approx((0.5, 0.8))


def test_verdicts_that_a_person_wrote_over_are_put_back(tmp_path):
    rows, [golds] = study(80, raters=[0.85])
    path = tmp_path / "graded.csv"
    aggregate(rows, path, golds=golds, costs={"fail": 4}, **IGNORED)
    before = agreement(path)
    save(path, [row | {"verdict": row["gold"]} for row in read(path)])
    after = agreement(path)
    assert after.accuracy == before.accuracy and before.accuracy.value < 0.9
    assert codes(after) - codes(before) == {"verdicts_redone"}


def test_verdicts_by_a_saved_fit_are_made_again_and_mistakes_have_reasons(provider, write, tmp_path):
    seats = [provider.seat(name, honest) for name in "ab"]
    council = Council.from_yaml(write("council.yaml", {"seats": seats, "protocol": {"rounds": 1}}))
    rows = numbered(30)
    council.calibrate(rows)
    verdicts = council.decide([row | {"gold": None} for row in rows], tmp_path / "graded.csv")
    golds = {row["id"]: row["gold"] for row in rows}
    golds[rows[0]["id"]] = {"yes": "no", "no": "yes"}[rows[0]["gold"]]
    for source in (verdicts, tmp_path / "graded.csv", tmp_path / "graded.traces.jsonl"):
        found = agreement(source, golds=golds)
        [mistake] = found.mistakes
        assert "verdicts_redone" in codes(found)
        assert mistake.id == rows[0]["id"] and set(mistake.reasons) == {"a", "b"} and "number" in mistake.text


def test_a_slice_that_errs_is_flagged_and_the_surest_mistakes_come_first():
    rows, [golds] = study(300, raters=[1], hard=0.6)
    found = agreement(rows, golds=golds, by="topic")
    assert [x.value for x in found.slices if x.errs_more] == ["refunds"]
    confidences = [x.confidence for x in found.mistakes]
    assert confidences == sorted(confidences, reverse=True)
    assert all(golds[x.id] == x.gold == OTHER[x.verdict] for x in found.mistakes)


def test_two_councils_are_compared_on_the_labels_of_either(tmp_path):
    (before, [golds]), (after, _) = (study(160, raters=[1], hard=hard) for hard in (0.9, 0))
    old = aggregate(before, tmp_path / "old.csv", golds=golds, **IGNORED)
    new = aggregate(after, **IGNORED)
    aggregate(after[::-1], tmp_path / "new.csv", **IGNORED)
    change = agreement(tmp_path / "new.csv", against=tmp_path / "old.csv").change
    right = [[x.answer == gold for x, gold in zip(run, golds.values(), strict=True)] for run in (old, new)]
    assert change.fixed_ids == [name for name, then, now in zip(golds, *right, strict=True) if now > then]
    assert change.accuracy.value == pytest.approx((change.fixed - change.broken) / 160)
    assert change.accuracy.interval[0] > 0 and change.kappa.interval[0] > 0
    same = agreement(old, against=old).change
    assert same.accuracy.interval[0] < 0 == same.accuracy.value < same.accuracy.interval[1] < 0.03


def test_a_label_is_not_lent_to_a_row_that_says_something_else():
    rows, [golds] = study(60, raters=[1])
    old = [row | {"response": "Yes", "gold": golds[row["id"]]} for row in rows]
    new = [row | {"response": "No" if n < 20 else "Yes"} for n, row in enumerate(rows)]
    assert agreement(new, against=old, seats=list("abc")).change.labels == 40


def test_held_out_labels_are_in_no_listing(tmp_path):
    (rows, [golds]), (old, _) = (study(120, raters=[0.8], hard=hard) for hard in (0, 0.9))
    sheet = [{"id": x, "gold": gold, "holdout": "yes" * (n % 3 == 0)} for n, (x, gold) in enumerate(golds.items())]
    held_out = {line["id"] for line in sheet if line["holdout"]}
    aggregate(old, tmp_path / "old.csv", golds=sheet, **IGNORED)
    for flags in ({"golds": sheet}, {}):
        found = agreement(rows, by="topic", against=tmp_path / "old.csv", **flags)
        assert held_out.isdisjoint([*(x.id for x in found.mistakes), *found.change.fixed_ids, *found.change.broken_ids])
        assert sum(sum(x.values()) for x in found.confusion.values()) == sum(x.labels for x in found.slices) == 80
        assert "labels_held_out" in codes(found)
    last = agreement(rows, by="topic", against=tmp_path / "old.csv", holdout=True)
    assert last.labels == last.change.labels == 40 and last.change.fixed
    assert not (last.mistakes or last.slices or last.confusion or last.seats["a"].confusion or last.change.fixed_ids)


def test_marks_are_kept_with_fewer_seats_and_read_from_the_table_itself():
    rows, golds = study(60)
    marks = {row["id"]: {"holdout": "yes" if n % 3 == 0 else "no"} for n, row in enumerate(rows)}
    verdicts = aggregate(rows, golds=[line | marks[line["id"]] for line in lines_of(golds)], **IGNORED)
    found = agreement(verdicts, seats=["a", "b"])
    assert found.labels == 40 and found.between_raters == agreement(verdicts).between_raters
    assert agreement([row | marks[row["id"]] for row in rows], golds=golds[0], seats=["a", "b"]).labels == 40


def test_each_criterion_has_its_own_figures():
    tables = {"tone": ratings(40), "facts": ratings(40, shift=1, seed=1)}
    found = agreement([row | {"criterion": name} for name in tables for row in tables[name]], scale=range(1, 6))
    for name, rows in tables.items():
        assert found.criteria[name].seats == agreement(rows, scale=range(1, 6)).seats
    kappas = found.to_frame().query("who == 'council' and figure == 'kappa'")
    assert dict(zip(kappas.criterion, kappas.value, strict=True)) == {
        x: y.kappa.value for x, y in found.criteria.items()
    }
    assert found.labels == 80 and found.kappa.value == pytest.approx(kappas.value.mean())
    recalls = [own.classes["3"].recall.value for own in found.criteria.values()]
    low, high = found.classes["3"].recall.interval
    assert low < found.classes["3"].recall.value == pytest.approx(sum(recalls) / 2) and sum(recalls) / 2 < high


def test_there_must_be_labels_to_use():
    rows, [golds] = study(20, raters=[1])
    with pytest.raises(InputError, match="no row has a gold"):
        agreement(rows, **IGNORED)
    with pytest.raises(InputError, match="no label is held out"):
        agreement(rows, golds=golds, holdout=True, **IGNORED)
    with pytest.raises(InputError, match="no column 'criterion'"):
        agreement(rows, golds=golds, by="criterion", **IGNORED)


def test_the_command_keeps_a_users_text_as_text(cli, tmp_path):
    rows, [golds] = study(40, raters=[0.7])
    save(
        tmp_path / "votes.csv",
        [row | {"question": f"[red]\x1b[2J{row['id']}", "gold": golds[row["id"]]} for row in rows],
    )
    ran = cli("agreement", "votes.csv", "--by", "topic")
    assert "[red]" in ran.out and "\x1b" not in ran.out
    assert str(agreement("votes.csv", by="topic")).split() == (ran.out + ran.err).split()
    assert cli("agreement", "votes.csv", "--by", "topic", "--json").json["labels"] == 40
