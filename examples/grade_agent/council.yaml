# Two small models that run on a laptop's CPU. For real work, use hosted ones, such as openai/gpt-6-luna.
seats:
  - {name: flan-large, model: local/google/flan-t5-large}
  - {name: flan-base, model: local/google/flan-t5-base}

protocol: {rounds: 1}

task:
  instructions: You are checking a shop's support agent.
  template: "{{ messages }}"

criteria:
  grounded:
    instructions: Does the tool result support the assistant's last reply?
    candidates: {pass: "yes", fail: "no", n/a: no tool was called}
    of: pass
    excluding: [n/a]
    weight: 2
  resolved:
    instructions: Did the user get what they asked for?
    candidates: ["yes", "no"]
    of: "yes"
  tone:
    instructions: Is the assistant's last reply rude, plain or friendly?
    scale: [rude, plain, friendly]
