# Three small models of three makers. Needs OPENAI_API_KEY, ANTHROPIC_API_KEY and GEMINI_API_KEY.
seats:
  - name: gpt
    model: openai/gpt-6-luna
    rpm: 60
  - name: claude
    model: anthropic/claude-haiku-5-5
    rpm: 50
  - name: gemini
    model: gemini/gemini-3.5-flash-lite
    rpm: 60
judge: gpt
protocol: {name: prakken, rounds: 3}
