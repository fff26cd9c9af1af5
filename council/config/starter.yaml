# A council. Only `seats` is required. Models from different makers make fewer of the same mistakes.
seats:
  - name: gpt
    model: openai/gpt-6-luna                  # any litellm model string; this one reads OPENAI_API_KEY
    rpm: 60                                   # requests a minute
  - name: claude
    model: anthropic/claude-haiku-5-5         # reads ANTHROPIC_API_KEY
  - name: gemini
    model: gemini/gemini-3.5-flash-lite       # reads GEMINI_API_KEY

  # Your own server (vLLM, llama.cpp, a LiteLLM proxy):
  # - name: mine
  #   model: openai/my-model
  #   api_base: http://127.0.0.1:8000/v1
  #   api_key_env: MY_KEY                     # the name of a variable, if the server wants a key

  # A checkpoint run in this process, by hub id or as local/./a/folder:
  # - name: smol
  #   model: local/HuggingFaceTB/SmolLM2-360M-Instruct

protocol:
  name: prakken
  rounds: 3          # 1 means no debate: a third of the calls, and enough for most grading

# To grade a table with `council decide`, say what the seats are to do, and which of its columns they see:
# task:
#   instructions: Pass only if the passages support every claim in the answer.
#   template: |
#     Passages: {{ passages }}
#     Answer: {{ answer }}

# For a rubric of several criteria, keep the template above, and give each its own question:
# criteria:
#   grounded: {instructions: "Do the passages support the answer?", candidates: [pass, fail], of: pass, weight: 2}
#   tone: {instructions: "How polite is the answer?", scale: [1, 2, 3, 4, 5]}

# aggregator: {name: auto, escalate: true}   # once calibrated, ask only as many seats as a question needs
# max_error: 0.05                  # abstain unless this error rate is supported
# candidates: [yes, no, maybe]     # for questions that bring none
# scale: [1, 2, 3, 4, 5]           # instead: ordered levels
# pair: [response_a, response_b]   # instead: two columns to choose between
# costs: {fail: 20}                # missing a true `fail` costs 20 times any other mistake
# judge: gpt                       # a seat or a model that reads odd replies and merges paraphrases
# calibration: council.fit.json    # where `council calibrate` saves; by default, named after this file
