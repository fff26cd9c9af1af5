# Three models that run on a CPU, and need no key. The task is that of ../grade_rag.
seats:
  - {name: flan-base, model: local/google/flan-t5-base}
  - {name: flan-small, model: local/google/flan-t5-small}
  - {name: smol, model: local/HuggingFaceTB/SmolLM2-360M-Instruct}

task:
  instructions: Say yes only if the passages support every claim in the answer. Otherwise say no.
  template: |
    Passages: {{ passages }}
    Question: {{ query }}
    Answer: {{ answer }}
    Do the passages support the answer?

candidates: {pass: "yes", fail: "no"}
