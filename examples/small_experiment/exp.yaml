# A few minutes on a CPU, with the `local` extra:  council experiment exp.yaml -o results
council: council.yaml
questions: {rag: {file: ../grade_rag/all_labelled.csv, size: 40}}
protocols: {vote: {rounds: 1}, debate: {rounds: 2}}
adversaries:
  clean: null
  two: {k: 2}
  sleepers: {k: 2, schedule: sleeper}
  blind: {k: 2, blind: true}
rules: [plurality, best-seat, bda-per-agent, auto]
labels: 15
