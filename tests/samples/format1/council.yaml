# Made with scripted models. Later versions must open these files as they are.
seats:
  - {name: good, model: openai/model-good, api_base: "http://127.0.0.1:8000/v1", rpm: 60}
  - {name: bad, model: openai/model-bad, api_base: "http://127.0.0.1:8000/v1", timeout: 60}
  - {name: worse, model: openai/model-worse, api_base: "http://127.0.0.1:8000/v1", concurrency: 16}
protocol: {name: prakken, rounds: 2}
candidates: [yes, no]
calibration: council.fit.json
