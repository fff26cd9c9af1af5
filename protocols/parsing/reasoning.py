"""Taking a model's hidden reasoning out of its reply. No vote is ever read from it."""

import re

_TAG = r"(?:\w{1,10}:)?(?:think|thinking|reasoning|thought|scratchpad)"
# "<think>", "[reasoning]", "<|channel|>analysis" or "<|START_THINKING|>"
_OPENS = (
    rf"(?:[<\[◁]{_TAG}[>\]▷]|<\|channel\|?>\s?(?:analysis|thought)|<\|(?:begin_of_thought|start_thinking)\|>"
    # What is left of the channel's header when a server strips the control tokens: "analysisWe need".
    r"|\A(?-i:analysis(?=[A-Z])))"
)
# "</think>", "[/reasoning]", "<|channel|>final <|constrain|>json<|message|>" or "assistantfinal"
_CLOSES = (
    rf"(?:[<\[◁]/{_TAG}[>\]▷]|<\|channel\|>\s?final(?:.{{0,40}}?<\|message\|>)?|<channel\|>"
    r"|<\|(?:end_of_thought|end_thinking)\|>|assistantfinal)"
)
# "<think>…</think>", or "<think>…" to the end of the reply.
_REASONING = re.compile(rf"{_OPENS}.*?(?:{_CLOSES}|\Z)", re.DOTALL | re.IGNORECASE)
# "…</think>", where the chat template wrote the opening tag.
_UNOPENED_REASONING = re.compile(rf"\A.*{_CLOSES}", re.DOTALL | re.IGNORECASE)
# "<|im_end|>" or "<end_of_turn>"
_CONTROL_TOKEN = re.compile(r"<\|\w{1,30}\|>|<end_of_turn>|</s>")
# '{"argument"', perhaps after the opening of a code fence.
_STARTS_AS_JSON = re.compile(r'\s*(?:```\w*\s*)?\{\s*"\w+"')


def end_of_reasoning(reply: str) -> str:
    """The last paragraph of a closed thinking block, or nothing."""
    closed = _UNOPENED_REASONING.match(reply)
    return re.split(_CLOSES, closed[0][-1000:])[0].strip().rpartition("\n")[2] if closed else ""


def without_reasoning(reply: str) -> str:
    """The reply with its thinking blocks removed, closed or not."""
    if _STARTS_AS_JSON.match(reply):  # Then a tag in it is part of an argument.
        return reply.strip()
    reply = _REASONING.sub("", reply)
    reply = _UNOPENED_REASONING.sub("", reply)
    return _CONTROL_TOKEN.sub("", reply).strip()
