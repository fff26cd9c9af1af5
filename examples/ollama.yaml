# First: ollama pull gemma3 && ollama pull phi4-mini && ollama pull qwen2.5
# Ollama cuts a long prompt without saying so; with `context_window`, arguments are shortened to fit instead.
seats:
  - &ollama
    name: gemma
    model: ollama_chat/gemma3
    api_base: http://127.0.0.1:11434
    context_window: 4096
    max_tokens: 600
    concurrency: 1
    timeout: 300
  - {<<: *ollama, name: phi, model: ollama_chat/phi4-mini}
  - {<<: *ollama, name: qwen, model: ollama_chat/qwen2.5}
