seats:
  - {name: steady, model: openai/model-steady, price: {input: 100, output: 0}, concurrency: 1}
  - {name: fair, model: openai/model-fair, price: {input: 100, output: 0}, concurrency: 1, temperature: 0.2}
  - {name: shaky, model: openai/model-shaky, price: {input: 100, output: 0}, concurrency: 1, rpm: 6000}
protocol: {name: prakken, rounds: 2}
candidates: [yes, no]
