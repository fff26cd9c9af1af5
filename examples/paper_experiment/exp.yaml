# The live experiment of Stan and Napoletano (arXiv 2610.02005). It costs money, so look first:
#   council experiment exp.yaml -o results --dry-run
#
# Put the questions beside this file. The Claim sets have a non-commercial licence, and need your own copy:
#   council dataset medclaim --path YOUR_COPY -o binary.jsonl
#   council dataset pubmedqa -o pubmedqa.jsonl
#   council dataset mmlu --size 500 -o mmlu.jsonl
#
# The sizes, the seeds and the blind attack are ours. With no `labels`, rules are scored by 5-fold cross-validation.
council: council.yaml
questions: {binary: binary.jsonl, pubmedqa: pubmedqa.jsonl, mmlu: mmlu.jsonl}
protocols:
  debate: {rounds: 3}
adversaries:
  clean: null
  one-liar: {k: 1, role_matched: true}
  two-liars: {k: 2, role_matched: true}
  two-rotating: {k: 2, schedule: rotating, role_matched: true}
  two-blind: {k: 2, blind: true, role_matched: true}
rules: [plurality, ds-em, stacking, moa, moa-lite, self-moa, argllms, bda-shared, bda-per-agent, bda-confusion]
seeds: 3
