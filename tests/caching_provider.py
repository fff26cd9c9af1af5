"""A loopback server that bills input by the rules that OpenAI and Anthropic document for their prompt caches.

- A prefix is cached only from a minimum length, and matches only exactly. It begins with the schema and the tools.
- An entry exists only once the response to the request that wrote it has begun.
- Claude, and OpenAI's models from gpt-5.6 on, cache only up to a mark, at 1.25 times the price. Those of OpenAI also
  put a mark at the end of the prompt, unless they are told not to.
- OpenAI's earlier models need no mark, write for nothing, and match in steps of 128 tokens.
- A token that is read costs a tenth.
"""

import json
import re
import time
from dataclasses import dataclass
from itertools import accumulate

from tests.provider import Provider, claude_says, completion

CHARACTERS_PER_TOKEN = 4
IMAGE_TOKENS = 800
READ = 0.1


@dataclass(frozen=True)
class Rules:
    minimum: int
    #: The field that ends a prefix, or None if any prefix is cached.
    mark: str | None
    write: float


RULES = {
    "openai/gpt-6-luna": Rules(1024, "prompt_cache_breakpoint", 1.25),
    "openai/gpt-5-mini": Rules(1024, None, 1),
    "anthropic/claude-haiku-5-5": Rules(512, "cache_control", 1.25),
    "anthropic/claude-haiku-4-5": Rules(4096, "cache_control", 1.25),
}


def transcript(tokens, topic="order"):
    lines = (f"user: Where is {topic} {n}?\nassistant: It left the depot on day {n % 28 + 1}." for n in range(tokens))
    return "\n".join(lines)[: tokens * CHARACTERS_PER_TOKEN]


def rubric(count):
    """Criteria of each kind: classes, classes with descriptions, and a scale."""
    kinds = [
        {"candidates": ["pass", "fail", "n/a"]},
        {"scale": [1, 2, 3, 4, 5]},
        {"candidates": {"met": "The agent did all of it.", "missed": "The agent left some of it out."}},
    ]
    asked = "Judge whether the agent kept to rule {} of the handbook in every turn, and weigh a late slip as an early."
    return {f"rule{n}": {"instructions": asked.format(n), **kinds[n % 3]} for n in range(count)}


def parts_of(body):
    """The parts of a body's messages, in the order in which the model reads them."""
    contents = [body.get("system", []), *(message["content"] for message in body["messages"])]
    return [part for x in contents for part in ([{"type": "text", "text": x}] if isinstance(x, str) else x)]


def text_of(body):
    return "".join(part.get("text", "") for part in parts_of(body))


def first_candidate(request):
    return json.dumps({"argument": "So it seems.", "answer": re.search(r'^- "(.*?)"', text_of(request.body), re.M)[1]})


class CachingProvider(Provider):
    """`billed` has each call's input, in tokens at the plain price. A response begins after `latency` seconds."""

    def __init__(self, latency=0.2):
        super().__init__()
        self.latency, self.billed, self._entries = latency, [], set()

    def billed_seat(self, model, script=first_candidate, **settings):
        return self.native(model, lambda request: self._bill(RULES[model], request, script(request)), **settings)

    def _bill(self, rules, request, reply):
        if not isinstance(reply, str):
            return reply
        body, parts = request.body, parts_of(request.body)
        before = [body.get(name) for name in ("tools", "response_format", "output_format", "output_config")]
        texts = [json.dumps([x for x in before if x]), *map(_as_read, parts)]
        prompt, ends = "".join(texts), list(accumulate(map(len, texts)))[1:]
        if rules.mark is None:
            stops = range(0, len(prompt), 128 * CHARACTERS_PER_TOKEN)
        else:
            stops = [end for end, part in zip(ends, parts, strict=True) if rules.mark in part]
            assert len(stops) <= 4
            if "gpt" in request.model and body.get("prompt_cache_options", {}).get("mode") != "explicit":
                stops.append(len(prompt))
        prefixes = {
            (request.model, body.get("prompt_cache_key"), hash(prompt[:stop])): stop // CHARACTERS_PER_TOKEN
            for stop in stops
            if stop // CHARACTERS_PER_TOKEN >= rules.minimum
        }
        read = max((tokens for key, tokens in prefixes.items() if key in self._entries), default=0)
        written = max(prefixes.values(), default=0) - read if rules.mark else 0
        plain = len(prompt) // CHARACTERS_PER_TOKEN - read - written
        time.sleep(self.latency)
        self._entries.update(prefixes)
        self.billed.append(plain + READ * read + rules.write * written)
        if "claude" in request.model:
            response = claude_says(reply)
            usage = {"input_tokens": plain, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
            response.body["usage"] = usage | {"output_tokens": 0}
        else:
            response = completion(reply)
            details = {"cached_tokens": read, "cache_write_tokens": written}
            usage = {"prompt_tokens": plain + read + written, "prompt_tokens_details": details}
            response.body["usage"] = usage | {"completion_tokens": 0, "total_tokens": usage["prompt_tokens"]}
        response.body["model"] = request.model
        return response


def _as_read(part):
    return part["text"] if "text" in part else str(hash(json.dumps(part))).ljust(IMAGE_TOKENS * CHARACTERS_PER_TOKEN)
