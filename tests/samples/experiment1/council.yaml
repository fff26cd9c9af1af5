seats:
  - {name: a, model: openai/model-a, price: {input: 100, output: 0}, concurrency: 1}
  - {name: b, model: openai/model-b, price: {input: 100, output: 0}, concurrency: 1}
  - {name: c, model: openai/model-c, price: {input: 100, output: 0}, concurrency: 1}
