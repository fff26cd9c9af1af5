# The paper's seats, and its synthesiser and judge. Needs OPENROUTER_API_KEY and OPENAI_API_KEY.
# `council check` says if a model has been retired; ../hosted.yaml has newer ones.
seats:
  - {name: gemma, model: openrouter/google/gemma-3-27b-it}
  - {name: phi, model: openrouter/microsoft/phi-4}
  - {name: nano, model: openai/gpt-4.1-nano}
judge: openai/gpt-4.1-mini
