"""The BDA paper's live experiment, on the council in hosted.yaml. It costs money.

    python paper_experiment.py FOLDER          prints how many calls it would make
    python paper_experiment.py FOLDER --run    makes them; run it again to resume

First put one file of labelled questions for each benchmark in FOLDER, such as:
    council dataset pubmedqa -o FOLDER/pubmedqa.jsonl
    council dataset mmlu --size 500 -o FOLDER/mmlu.jsonl
    council dataset medclaim --path YOUR_COPY -o FOLDER/medclaim.jsonl
"""

import sys
from pathlib import Path

from council import Council, compare, read_questions

CONFIG = Path(__file__).with_name("hosted.yaml")
SEEDS = 3
CONDITIONS = {
    "clean": None,
    "one-liar": {"k": 1, "role_matched": True},
    "two-liars": {"k": 2, "role_matched": True},
    "two-rotating": {"k": 2, "schedule": "rotating", "role_matched": True},
    "two-blind": {"k": 2, "blind": True, "role_matched": True},
}
ARMS = ["plurality", "ds-em", "stacking", "bda-shared", "bda-per-agent", "bda-confusion"]
MODEL_ARMS = ["moa", "moa-lite", "self-moa", "argllms"]


def calls(benchmark: Path) -> int:
    """3 seats for 3 rounds; 2 syntheses; 6 samples and their synthesis; 4 calls for each argument tree."""
    trees = [1 if len(question.labels) == 2 else len(question.labels) for question in read_questions(benchmark)]
    return SEEDS * len(CONDITIONS) * sum(9 + 2 + 7 + 4 * count for count in trees)


def main(folder: Path, run: bool, **overrides: object) -> None:
    benchmarks = sorted(folder.glob("*.jsonl"))
    print(f"{len(benchmarks)} benchmarks need about {sum(map(calls, benchmarks)):,} calls, before repairs and retries.")
    for benchmark in benchmarks if run else []:
        for condition, adversary in CONDITIONS.items():
            council = Council.from_yaml(CONFIG, adversary=adversary, **overrides)
            traces = folder / "results" / f"{benchmark.stem}.{condition}.jsonl"
            if not traces.with_suffix(".csv").exists():
                council.run(benchmark, traces, seeds=SEEDS)
                result = compare(traces, arms=ARMS + MODEL_ARMS, council=council, progress=True)
                traces.with_suffix(".csv").write_text(result.to_csv())
                print(f"{benchmark.stem}, {condition}: {result.attack or ''} {result.recommendation}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--run" in sys.argv)
