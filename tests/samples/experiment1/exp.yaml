council: council.yaml
questions: {quiz: quiz.jsonl}
protocols: {vote: {rounds: 1}, debate: {rounds: 2}}
adversaries: {clean: null}
rules: [plurality, moa]
labels: 4
seeds: 1
