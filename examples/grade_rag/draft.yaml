# A first, vague draft of the rubric in council.yaml. docs/agreement.md compares the two.
seats:
  - {name: flan-large, model: local/google/flan-t5-large}
  - {name: flan-base, model: local/google/flan-t5-base}
  - {name: smol, model: local/HuggingFaceTB/SmolLM2-360M-Instruct}

task:
  instructions: Say yes if the answer is good. Otherwise say no.
  template: |
    Passages: {{ passages }}
    Question: {{ query }}
    Answer: {{ answer }}
    Is the answer good?

candidates: {pass: "yes", fail: "no"}

protocol: {rounds: 1}
