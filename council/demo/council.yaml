seats:
  - {name: smol-135m, model: local/HuggingFaceTB/SmolLM2-135M-Instruct}
  - {name: smol-360m, model: local/HuggingFaceTB/SmolLM2-360M-Instruct}
  - {name: flan-t5, model: local/google/flan-t5-base}
protocol: {name: prakken, rounds: 2}
cache: replies.sqlite
