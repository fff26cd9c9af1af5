# One server for each model, such as: vllm serve microsoft/phi-4 --port 8000
seats:
  - name: phi
    model: hosted_vllm/microsoft/phi-4
    api_base: http://127.0.0.1:8000/v1
    concurrency: 64
  - name: gemma
    model: hosted_vllm/google/gemma-3-27b-it
    api_base: http://127.0.0.1:8001/v1
    concurrency: 64
  - name: qwen
    model: hosted_vllm/Qwen/Qwen2.5-14B-Instruct
    api_base: http://127.0.0.1:8002/v1
    api_key_env: QWEN_KEY            # if the server was started with --api-key
    concurrency: 64
    price: {input: 0, output: 0}     # dollars for a million tokens
