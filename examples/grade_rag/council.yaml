# Three small models that run on a laptop's CPU. For real work, use hosted ones, such as openai/gpt-6-luna.
seats:
  - {name: flan-large, model: local/google/flan-t5-large}
  - {name: flan-base, model: local/google/flan-t5-base}
  - {name: smol, model: local/HuggingFaceTB/SmolLM2-360M-Instruct}

task:
  instructions: Say yes only if the passages support every claim in the answer. Otherwise say no.
  template: |
    Passages: {{ passages }}
    Question: {{ query }}
    Answer: {{ answer }}
    Do the passages support the answer?

# The table says pass or fail. Models this small know yes and no much better.
candidates: {pass: "yes", fail: "no"}

protocol: {rounds: 1}
