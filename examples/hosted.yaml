# The three seats of the BDA paper. Needs OPENROUTER_API_KEY and OPENAI_API_KEY.
seats:
  - name: gemma
    model: openrouter/google/gemma-3-27b-it
    rpm: 60
  - name: phi
    model: openrouter/microsoft/phi-4
    rpm: 60
  - name: nano
    model: openai/gpt-4.1-nano
judge: openai/gpt-4.1-mini
protocol: {name: prakken, rounds: 3, temperature: 0.7}
