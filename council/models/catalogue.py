"""What litellm knows of a seat's model: its price, its end date, and the settings that it takes."""

import json
import os
import re
import sys
from collections.abc import Mapping
from datetime import date, timedelta
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

from council.base.notices import Notice, notice_of
from council.config.schema import SeatConfig
from council.models.isolation import load_litellm

#: The tokens of a prompt and of its reply, where nothing says how many they are.
USUAL_TOKENS = (500, 150)
#: Their models' names are the user's own, so litellm can't tell which settings those take.
NAMED_BY_USERS = ("azure", "openai", "hosted_vllm", "litellm_proxy")
# They sell a model at its maker's price.
_RESELLERS = ("azure", "litellm")
NOTICE_PERIOD = timedelta(days=90)
# Google advises against a temperature below 1 from Gemini 3 on: it can make the model loop.
_LATER_GEMINI = re.compile(r"gemini-(?:[3-9]|\d\d|(?:flash|pro)(?:-lite)?-latest)")


def listing(seat: SeatConfig, name: str | None = None) -> Mapping[str, Any]:
    """The entry of the seat's model, or of another `name`, at the seat's provider.

    A route after the provider, as in `openai/responses/…`, doesn't change the model. Another provider's entry for the
    same name doesn't hold: open weights on a server of one's own don't cost what their maker charges.
    """
    models: dict[str, dict[str, Any]] = load_litellm().model_cost
    provider, _, own_name = seat.model.partition("/")
    if name is None and seat.model in models:
        return models[seat.model]
    # One seller may have several routes, such as `vertex_ai` and `vertex_ai_beta`.
    seller = provider.partition("_")[0]
    parts = (name or own_name).split("/")
    for tail in ("/".join(parts[start:]) for start in range(len(parts))):
        entry = models.get(f"{provider}/{tail}") or models.get(tail)
        if entry and (seller in _RESELLERS or entry.get("litellm_provider", seller).startswith(seller)):
            return entry
    return {}


def rates(seat: SeatConfig, tier: str | None) -> tuple[float, float] | None:
    """Dollars for a token in and a token out at this tier, or None if neither the seat nor litellm knows them."""
    own = seat.price
    if own is None:
        return _listed_rates(seat, tier)
    prompt, reply = own.input / 1e6, own.output / 1e6
    if tier != seat.service_tier:
        served, asked = _listed_rates(seat, tier), _listed_rates(seat, seat.service_tier)
        if served and asked and all(asked):
            return prompt * served[0] / asked[0], reply * served[1] / asked[1]
    return prompt, reply


def _listed_rates(seat: SeatConfig, tier: str | None) -> tuple[float, float] | None:
    entry = listing(seat)
    if "input_cost_per_token" not in entry:
        return None
    prompt, reply = (
        entry.get(f"{side}_cost_per_token_{tier}", entry.get(f"{side}_cost_per_token", 0))
        for side in ("input", "output")
    )
    return prompt, reply


def why_no_tier(seat: SeatConfig, model: str, provider: str) -> str | None:
    """Why the seat can't be served at its tier, or None. litellm would send it to many providers that ignore it."""
    litellm = load_litellm()
    tier = seat.service_tier
    key = f"input_cost_per_token_{tier}"
    if provider not in (*NAMED_BY_USERS, "openrouter"):
        sellers = {entry.get("litellm_provider", "") for entry in litellm.model_cost.values() if key in entry}
        if not any(seller.startswith(provider) for seller in sellers):
            return f"{provider} has no tier {tier!r} that litellm knows of"
        try:
            litellm.get_optional_params(model=model, custom_llm_provider=provider, service_tier=tier)
        except litellm.BadRequestError:
            return f"litellm can't ask {provider} for {model} at the tier {tier!r}"
    if provider != "openrouter" and not seat.price and listing(seat) and key not in listing(seat):
        return f"litellm lists no tier {tier!r} for {seat.model}; if it has one, give the seat its `price` there"
    return None


def listed_fact(seat: SeatConfig, key: str) -> Any:
    """One field of the listing. A reseller's entry often lacks what the entry under the maker's own name has."""
    makers = load_litellm().model_cost.get(seat.model.rpartition("/")[2], {})
    return listing(seat).get(key, makers.get(key))


def as_uncached(seat: SeatConfig, tokens: int, read: int, written: int) -> float:
    """How many plain tokens cost as much as a prompt, of which some were `read` from a cache or `written` to it."""

    def worth(count: int, key: str) -> float:
        plain = count and listed_fact(seat, "input_cost_per_token")
        return float(count * (listed_fact(seat, key) or plain) / plain if plain else count)

    of_reads = worth(read, "cache_read_input_token_cost")
    if seat.price and seat.price.input and seat.price.cached_input is not None:
        of_reads = read * seat.price.cached_input / seat.price.input
    return max(tokens - read - written, 0) + of_reads + worth(written, "cache_creation_input_token_cost")


def _price_list() -> Mapping[str, Any]:
    """litellm's list of models. Importing it takes seconds, so unless that is done, its file is read instead."""
    package = find_spec("litellm") if "litellm" not in sys.modules else None
    if package and package.origin and os.environ.get("LITELLM_LOCAL_MODEL_COST_MAP", "true").lower() == "true":
        return _read_list(Path(package.origin).with_name("model_prices_and_context_window_backup.json"))
    return dict(load_litellm().model_cost)


@cache
def _read_list(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


@cache
def listed_price(name: str) -> tuple[float, float] | None:
    """Dollars for a million tokens in and out. For a name that several providers serve, their median."""
    models = {key.casefold(): entry for key, entry in _price_list().items()}
    name = name.casefold()
    short = name.rsplit("/", 1)[-1]
    served = [key for key in models if key.endswith(f"/{short}")]
    # Some providers put the maker's name before the model's. A short name would match by chance.
    under_a_maker = [key for key in models if len(short) > 10 and key.endswith(f"-{short}")]
    for keys in ([name], [short], served, under_a_maker):
        entries = [models[key] for key in keys if models.get(key, {}).get("input_cost_per_token")]
        if entries:
            prompt, reply = (
                median(x.get(f"{side}_cost_per_token", 0) for x in entries) for side in ("input", "output")
            )
            return round(prompt * 1e6, 6), round(reply * 1e6, 6)
    return None


def ending_notice(seat: SeatConfig) -> Notice | None:
    try:
        end = date.fromisoformat(str(listing(seat).get("deprecation_date")))
    except ValueError:
        return None
    if end > date.today() + NOTICE_PERIOD:
        return None
    verb = "ended" if end <= date.today() else "ends"
    message = f"seat {seat.name}: {seat.model} {verb} on {end}, by litellm's list; name a newer model, and calibrate"
    return notice_of("model_ending", message, seat=seat.name, date=str(end))


def wants_a_temperature(seat: SeatConfig, model: str, provider: str) -> bool:
    """Whether to send a temperature that the user didn't choose. A model may still refuse it."""
    if _LATER_GEMINI.search(model) or seat.reasoning_effort not in (None, "none"):
        return False
    litellm = load_litellm()
    try:
        litellm.get_optional_params(model=model, custom_llm_provider=provider, temperature=0.5)
    except litellm.UnsupportedParamsError:
        return False
    return True
