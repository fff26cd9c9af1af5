"""The benchmarks of the BDA paper, as questions."""

import random
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from council.base.errors import InputError, blamed
from council.base.extras import require_extra
from council.base.settings import nearest
from council.files.text import AnyPath
from council.protocols.question import Question


def _pubmedqa(row: dict[str, Any], name: str) -> Question:
    return Question(
        id=row["pubid"],
        question=row["question"],
        context="\n".join(row["context"]["contexts"]),
        candidates=("yes", "no", "maybe"),
        gold=row["final_decision"],
    )


def _mmlu(row: dict[str, Any], name: str) -> Question:
    candidates = dict(zip("ABCD", row["choices"], strict=True))
    if row["answer"] not in range(4):
        raise ValueError(f"`answer` must be 0 to 3, not {row['answer']!r}")
    return Question(id=name, question=row["question"], candidates=candidates, gold="ABCD"[int(row["answer"])])


def _claim(row: dict[str, Any], name: str) -> Question:
    if row["valid"] not in (0, 1):
        raise ValueError(f"`valid` must be 0, 1 or a boolean, not {row['valid']!r}")
    question = f"Is this claim true?\n{row['claim']}"
    return Question(id=name, question=question, candidates=("true", "false"), gold="true" if row["valid"] else "false")


_READERS: dict[str, Callable[[dict[str, Any], str], Question]] = {
    "pubmedqa": _pubmedqa,
    "mmlu": _mmlu,
    "medclaim": _claim,
    "strategyclaim": _claim,
    "truthfulclaim": _claim,
}
_ON_THE_HUB = {"pubmedqa": ("qiaojin/PubMedQA", "pqa_labeled", "train"), "mmlu": ("cais/mmlu", "all", "test")}


def load_benchmark(name: str, path: AnyPath | None = None, *, size: int | None = None, seed: int = 0) -> list[Question]:
    """One of the BDA paper's benchmarks, as questions with their golds. It needs the `datasets` extra.

    The order is random, so any slice is a fair sample. PubMedQA is sampled with equally many of each answer.

    Args:
        name: `pubmedqa`, `mmlu`, `medclaim`, `strategyclaim` or `truthfulclaim`.
        path: A folder that `datasets` saved one split to. Without it, `pubmedqa` and `mmlu` come from the Hugging Face
            hub. The three Claim sets have a non-commercial licence, and need your own copy.
        size: How many questions to return. By default, all.
        seed: The seed of the order.

    Raises:
        InputError: If the name is unknown, the data can't be loaded, or it has fewer than `size` questions.
        CouncilError: If the `datasets` extra is not installed.
    """
    name = name.lower()
    if name not in _READERS:
        raise InputError(f"unknown benchmark {name!r}; {nearest(name, _READERS)}")
    questions = []
    for number, fields in enumerate(_dataset(name, path)):
        with blamed(f"{path or name}, row {number}"):
            try:
                questions.append(_READERS[name](fields, f"{name}-{number}"))
            except KeyError as missing:
                raise ValueError(f"there is no column {missing}") from None
    random.Random(seed).shuffle(questions)
    if name == "pubmedqa":
        by_gold = defaultdict(list)
        for question in questions:
            by_gold[question.gold].append(question)
        questions = [question for one_of_each in zip(*by_gold.values(), strict=False) for question in one_of_each]
    if size is not None and not 1 <= size <= len(questions):
        raise InputError(f"{name} can give 1 to {len(questions)} questions, not {size}")
    return questions[:size]


def _dataset(name: str, path: AnyPath | None) -> Any:
    if path is None and name not in _ON_THE_HUB:
        raise InputError(f"{name} has a non-commercial licence, so give the folder of your own copy")
    require_extra("datasets", "a benchmark", "datasets")
    import datasets

    try:
        if path is None:
            repository, config, split = _ON_THE_HUB[name]
            return datasets.load_dataset(repository, config, split=split)
        loaded = datasets.load_from_disk(str(path))
    except Exception as error:  # The hub client raises its HTTP library's errors as well as its own.
        raise InputError(f"can't load {path or name}: {str(error).splitlines()[0]}") from None
    if isinstance(loaded, dict):
        raise InputError(f"{path} holds the splits {', '.join(loaded)}; give the folder of one of them")
    return loaded
