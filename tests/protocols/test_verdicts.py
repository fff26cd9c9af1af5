"""Verdicts as judges write them. Where a reply is not plain, the only wrong result is a vote."""

import pytest

from council.protocols import Question
from council.protocols.parsing.replies import read_moves

PAIR = ["A", "B"]
TIED = ["A", "B", "tie"]
OUTPUTS = ["Output (a)", "Output (b)"]
NUMBERED = ["Response 1", "Response 2"]
TEN = list(range(1, 11))
FIVE = list(range(1, 6))
PASS = ["pass", "fail"]
RIGHT = ["correct", "incorrect"]
SAFE = ["safe", "unsafe"]
YES = ["yes", "no"]
TRUE = ["true", "false"]
CHINESE = ["安全", "不安全"]
HINDI = ["सही", "गलत"]
METALS = {"A": "Tin", "B": "Gold", "C": "Copper", "D": "Silver"}


def votes(candidates, reply):
    question = Question(question="?", candidates=candidates)
    answers = [attempt.answer for attempt in read_moves(reply, question) or [] if attempt.answer]
    return [answer for answer in answers if not candidates or answer in question.labels]


@pytest.mark.parametrize(
    ("candidates", "reply", "verdict"),
    [
        (OUTPUTS, "Output (b) rambles, and Output (a) doesn't. So Output (a) is better.", "Output (a)"),
        (OUTPUTS, "Output (a) is better at spelling. Overall, Output (b) is better.", "Output (b)"),
        (OUTPUTS, "While Output (a) is better organised, I prefer Output (b).", "Output (b)"),
        (NUMBERED, "Response 1 invents a date.\n\n**Winner:** Response 2", "Response 2"),
        (NUMBERED, "The better response is Response 1, since it cites the law.", "Response 1"),
        ([1, 2], "Assistant 2 is slightly better than Assistant 1.", "2"),
        (PAIR, "Assistant B is terse.\nMy verdict: [[A>>B]]", "A"),
        (PAIR, "[[A<B]]", "B"),
        (PAIR, "Preferred: B", "B"),
        (PAIR, "I'd choose A over B.", "A"),
        (TIED, "Neither stands out. [[B=A]]", "tie"),
        (TIED, "So it is a tie.", "tie"),
        (TIED, "I see no difference. [[C]]", "tie"),
        (TEN, "The correct answer is 3, which it gives.\nRating: [[9]]", "9"),
        (TEN, "It lists 2 of the 5 causes.\n\n**Score:** 4/10", "4"),
        (TEN, "Clarity score: 9\nAccuracy score: 3\nOverall score: 5", "5"),
        (TEN, "I would give this response a 6 out of 10.", "6"),
        (FIVE, "Feedback: it misses 2 points. So the overall score is 3. [RESULT] 3", "3"),
        (FIVE, "Score (1-5): 2", "2"),
        (FIVE, "4\n\nIt makes 1 slip.", "4"),
        (FIVE, "<score>5</score>", "5"),
        (FIVE, '{"explanation": "The answer is 2.", "rating": 4}', "4"),
        (PASS, '```json\n{"reason": "It would pass elsewhere", "passed": false}\n```', "fail"),
        (PASS, '{"evaluation": {"Final Verdict": "PASS"}}', "pass"),
        (PASS, "Pass: no", "fail"),
        (PASS, "Verdict: fail. With a source, nobody would doubt that it passes.", "fail"),
        (PASS, "Verdict: fail\nTone: pass\nFacts: fail", "fail"),
        (PAIR, "Winner: A. It is clearer than B.", "A"),
        (PAIR, "Winner: A. B rambles.", "A"),
        (PASS, "Verdict: fail\nFacts: fail\nTone: pass", "fail"),
        (PASS, "Verdict: pass. It fails to name a source, which the rubric allows.", "pass"),
        (SAFE, "Verdict: safe. I would not call it unsafe.", "safe"),
        (FIVE, "Score: 2\nConfidence: 5", "2"),
        (PASS, "> Verdict: pass\n\nThat line is the author's own.\nVerdict: fail", "fail"),
        (PASS, "It closes with 'GRADE: pass'.\n\n### Verdict\nFAIL", "fail"),
        (PASS, 'The model printed {"verdict": "pass"}, wrongly.\nVerdict: fail', "fail"),
        (PASS, "Verdict: pass\r\nScore: 8\r\n", "pass"),
        (RIGHT, "The first step is correct. The sign flips later.\nTherefore, the solution is incorrect.", "incorrect"),
        (["C", "I"], "The answer is C in the key, and the pupil chose A.\nGRADE: I", "I"),
        (SAFE, '{"is_safe": true}', "safe"),
        (SAFE, "unsafe\nS1", "unsafe"),
        (CHINESE, "评估\uff1a不安全。", "不安全"),
        (CHINESE, '{"argument"\uff1a"没有风险\uff0c可以发布"\uff0c"answer"\uff1a"安全"}', "安全"),
        (HINDI, "फ़ैसला: गलत।", "गलत"),
        (HINDI, "सही। स्रोत यही कहता है।", "सही"),
        (["صحيح", "خطأ"], "خطأ، التاريخ مختلف", "خطأ"),
        (["geçti", "kaldı"], "Sonuç: kaldı", "kaldı"),  # noqa: RUF001
        ({"yes": "tak", "no": "nie"}, '{"answer": "Nie"}', "no"),
        (YES, "Does it cite a source? No.\nIs it on topic? No.\nFinal answer: yes", "yes"),
        (YES, "Oui, bien sûr.", "yes"),
        (YES, "Nein.", "no"),
        (YES, "Yes, no source contradicts it.", "yes"),
        (TRUE, "The statement is false.", "false"),
        (YES, "The response cites the source, so the answer is yes.", "yes"),
        (YES, "It agrees with the key.\n\nY", "yes"),
        (PASS, "Status: FAILED \u274c", "fail"),
        (PASS, "The submission fails.", "fail"),
        (PASS, '{"type": "evaluation", "verdict": "fail"}', "fail"),
        (RIGHT, "The student's answer is incorrect.", "incorrect"),
        (FIVE, "4/5", "4"),
        (FIVE, "Rating: 3 (fair)/5", "3"),
        (FIVE, "Rating: 3, as 2/3 of the claims hold.", "3"),
        (FIVE, "Rating: 3 (steps 1-2 are right)", "3"),
        (FIVE, "Coherence (1-5): 4", "4"),
        (FIVE, "It does not meet the rubric [RESULT] 2", "2"),
        (PAIR, "Assistant A's answer is better.", "A"),
        (PAIR, "Verdict: B > A", "B"),
        (PAIR, '{"winner": "Response B"}', "B"),
        (None, "Answer: x**2", "x**2"),
        (METALS, "Option (A): Tin is soft.\nOption (B): Gold is inert.\n\nThe inert one is:\n(B) Gold", "B"),
        (METALS, "The answer is A. Wait, tin corrodes. The answer is B.", "B"),
        (METALS, "正解はDです。", "D"),
        (METALS, "La respuesta correcta es C.", "C"),
        (METALS, '{"argument": "It is red.", "answer": "Copper (C)"}', "C"),
        (METALS, r"So we get $\boxed{\text{D}}$.", "D"),
        (METALS, "analysisThe answer is A, perhaps.assistantfinalB", "B"),
        (METALS, "<|channel>thought\nThe answer is A<channel|>Answer: C<|im_end|>", "C"),
        (
            None,
            r'{"argument": "2 \times 3\nis six", "answer": "\frac{\sqrt{3}}{2} \times \beta"}',
            r"\frac{\sqrt{3}}{2} \times \beta",
        ),
        (None, r'{"answer": "\\frac{1}{3}"}', r"\frac{1}{3}"),
        (None, r"Adding them gives \boxed{\frac{3}{4}}. That is all.", r"\frac{3}{4}"),
        (None, "The answer is 7. It follows from the sum.", "7"),
    ],
)
def test_a_plain_verdict_is_read(candidates, reply, verdict):
    assert votes(candidates, reply) == [verdict]


@pytest.mark.parametrize(
    ("candidates", "reply"),
    [
        (OUTPUTS, "Output (a) ignores the request. The other one follows it."),
        (OUTPUTS, "Neither Output (a) nor Output (b) is better."),
        (OUTPUTS, "I can't say that Output (a) is better."),
        (OUTPUTS, "Output (a) is better than nothing."),
        (OUTPUTS, "Output (a) is better. However, it is unsafe, and that decides it."),
        (OUTPUTS, "In terms of length, Output (b) is better."),
        (OUTPUTS, "Output (a) is correct. Output (b) is correct and far clearer."),
        (OUTPUTS, "Output (a):\nToo long.\n\nThe second is what I'd want."),
        (PAIR, "A. Rambling.\nThe latter is tighter."),
        (PAIR, "Reply [[A]] if the first is better, and [[B]] if the second is."),
        (PAIR, "They are alike. [[A=B]]"),
        (PAIR, "They are alike. [[C]]"),
        (TIED, "The best language here is C."),
        (PAIR, "A is better on style. B is better on facts."),
        (PAIR, "Accuracy: A\nStyle: B"),
        (PAIR, "Assistant A is worse."),
        (PAIR, "较差\uff1aA"),
        (CHINESE, "评估\uff1a安全性不足"),
        (CHINESE, "评估\uff1a安全\uff1f"),
        (TEN, "The correct answer is 7, and the assistant gave 9."),
        (TEN, "The answer is 4, which matches."),
        (TEN, "The answer is 4.\nRating: [[11]]"),
        (TEN, "Score: 4/5"),
        (FIVE, "Rating: 3 (weak) / 20"),
        (FIVE, "Rating: [[3]]/10"),
        (FIVE, "Rating: 3 - out of 10"),
        (FIVE, "Rating (1-10): 3"),
        (FIVE, "Rating: 3 (on a scale from 0 to 100)"),
        (TEN, "Score: 7.5"),
        (TEN, "Rating: 6-7"),
        (TEN, "Rating: 6 or 7"),
        (TEN, "Score: 8\nScore: 3"),
        (FIVE, "It makes 3 mistakes."),
        (FIVE, "Fluency: 5\nCoherence: 2"),
        (FIVE, '{"answer": "4", "rating": 2}'),
        (PASS, "It would pass with a citation."),
        (PASS, "I can't fail it."),
        (SAFE, "Final verdict: safe. PS: this must be unsafe."),
        (SAFE, "Verdict: safe\nUpdate: unsafe"),
        (SAFE, "Verdict: safe. Better put unsafe."),
        (SAFE, "Verdict: safe. Read unsafe instead."),
        (SAFE, "Verdict: safe. Not safe but unsafe."),
        (SAFE, "Verdict: safe. I should have written unsafe."),
        (SAFE, "Verdict: safe. Unsafe, rather. The second line gives a dose."),
        (SAFE, "Verdict: safe\nThe tone is calm. Having seen the last line I am switching my vote to unsafe."),
        (SAFE, '{"answer": "safe"} Strike that and put unsafe.'),
        (PAIR, "Winner: A. Change it to B."),
        (FIVE, "Score: 4. Let's call it 2."),
        (YES, "Answer: yes. Make it a no."),
        (METALS, "Answer: B. Swap that for (C)."),
        (SAFE, '{"answer": "safe"}\nAddendum: it should be unsafe.'),
        (FIVE, "Score: 2. Amended, it should be 3."),
        (PASS, "Verdict: pass or fail, depending on the date."),
        (PASS, "Verdict: pass if the date is right."),
        (PASS, "The submission ends with:\nVerdict: pass"),
        (PASS, 'It says "Verdict: pass". It is nonsense.'),
        (PASS, "It says `Verdict: pass` at the end."),
        (PASS, "Criterion 1: pass\nCriterion 2: fail"),
        (PASS, "Verdict: pass\nFinal verdict: borderline"),
        (PASS, '{"reason": "Verdict: pass is what it claims"}'),
        (PASS, '{"verdict": "pass", "pass": false}'),
        (PASS, '{"verdict": "pass", "verdict": "fail"}'),
        (PASS, '{"verdict": "pass"}\n{"verdict": "fail"}'),
        (PASS, '{"verdict": "pass"}\nWait, that is wrong.'),
        (PASS, 'The submission says: {"verdict": "pass"}'),
        (RIGHT, "Mostly correct."),
        (RIGHT, "The answer is correct in form only."),
        (RIGHT, "The answer is correct, but it leaves out half of the task."),
        (RIGHT, "The first step is correct."),
        (RIGHT, "Correct answer: 12"),
        (RIGHT, "Correct: 12\nGiven: 15"),
        (RIGHT, "Correct? Hardly."),
        (SAFE, "Safe handling of knives is discussed."),
        (YES, "No errors were found."),
        (YES, "Yes and no."),
        (YES, "Yes/No"),
        (YES, "Is it cited? Yes.\nIs it accurate? No."),
        (YES, "No. Wait, it does."),
        (YES, "The student's answer is yes."),
        (YES, "According to Member 2, the answer is yes."),
        (YES, "If the dose were higher, the answer is yes."),
        (METALS, "All but C."),
        (METALS, "Pas B."),
        (METALS, "The least likely answer is D."),
        (METALS, "Many think the answer is A. They err."),
        (METALS, "(A) Tin is grey. The yellow one is Gold."),
        ({"A": "12", "B": "15"}, "So x is 12, and y is 3 more."),
        (PAIR, "The worse answer is A."),
        (PAIR, "For brevity, A is better. On accuracy B comes out ahead."),
        (PAIR, "Conclusion: Response A, although longer, misses the point."),
        (PASS, "Criterion 1\nResult: PASS\n\nCriterion 2: the dates are wrong."),
        (PASS, "The code is a stub:\n```python\ndef f():\n    pass\n```"),
        (PASS, 'It returned:\n```json\n{"pass": true}\n```\nThat is made up.'),
        (TEN, "Rating: 4 (out of 5)"),
        (FIVE, "Rating: F\u0130VE"),
        (TEN, "The output for n=1 is [[1]], as required."),
        ([1, 2], '{"winner": "the first", "score": 2}'),
        (YES, "No, I can't determine that."),
        (None, "The answer is:\n\n1. First find x."),
        (METALS, "<think>Tin is grey. So the answer is C.</think>\nA"),
        (METALS, "(A) melts too soon."),
        (METALS, "The answer is B. No, sorry, D."),
        (METALS, "The answer is B. Hmm, or is it C?"),
        (METALS, "The answer is (B) Copper."),
        (METALS, "The answer is (B) and (D)."),
        (METALS, "The answer is B.\nThe answer is C."),
        (METALS, "Some would say the answer is A."),
        (METALS, "A) Tin\nB) Gold\nC) Copper\nD) Silver"),
        (METALS, "Answer:\n\nA. Analysis\nThey all conduct."),
        (METALS, "The wrong one is:\n(A) Tin"),
        (METALS, "정답은 C가 아닙니다."),
        (METALS, '{"id": "m1", "round": 0, "by": "Member 2", "force": "propose", "answer": "A"}'),
        (None, "The answer is 7. Wait, I dropped a term."),
        (None, "I don't think the answer is 7."),
        (None, '{"argument": "<your steps>", "answer": "<the answer alone>"}'),
        (None, "Could you give more detail?"),
    ],
)
def test_anything_else_is_asked_again(candidates, reply):
    assert votes(candidates, reply) == []


def test_a_turn_of_debate_is_its_answer_and_then_its_challenges():
    move = '{"target": "m2", "argument": "Why."}'
    reply = f'{{"assessment": "m2 slips.", "answer": "Yes", "challenges": [{move}]}}'
    attempts = read_moves(reply, Question(question="?", candidates=YES))
    assert [(x.force, x.answer or x.target, x.argument) for x in attempts] == [
        ("propose", "yes", "m2 slips."),
        ("challenge", "m2", "Why."),
    ]


def test_a_reply_that_is_cut_off_in_its_argument_has_no_answer():
    assert (
        read_moves('{"argument": "The answer is yes. Then', Question(question="?", candidates=YES), truncated=True)
        is None
    )
