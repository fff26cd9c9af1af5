"""Loads litellm, and keeps what the host program has set in it away from our calls.

litellm's settings are globals of its module, and several have no argument that overrides them. So within our calls,
and only there, reading one gives its default. The host's own calls see the host's values, at the same time too.
"""

import os
import warnings
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import cache
from importlib import import_module
from typing import Any

from council.models.loop import close_at_exit
from council.models.responses import restore_refusal

_DEFAULTS: dict[str, Any] = {
    # These would hide a call from our limits and our cache, or make more than we count.
    "cache": None,
    "num_retries": None,
    "num_retries_per_request": None,
    "max_budget": 0.0,
    # These would change the model, the request or the reply, and no trace would say so.
    "model_alias_map": {},
    "model_fallbacks": None,
    "custom_prompt_dict": {},
    "drop_params": False,
    "modify_params": False,
    "enable_json_schema_validation": False,
    "pre_call_rules": [],
    "post_call_rules": [],
    # These would send the prompts to someone else, or fetch from someone else.
    "callbacks": [],
    "input_callback": [],
    "success_callback": [],
    "failure_callback": [],
    "_async_input_callback": [],
    "_async_success_callback": [],
    "_async_failure_callback": [],
    "disable_hf_tokenizer_download": True,
}
# The host's way to its providers. It holds for a seat that names no server of its own.
_ROUTE: dict[str, Any] = {"api_base": None, "api_key": None, "headers": None, "organization": None}
_in_force: ContextVar[Mapping[str, Any] | None] = ContextVar("litellm_settings", default=None)


@cache
def load_litellm() -> Any:
    """Import litellm on first use, which takes seconds, without letting it fetch its price and header lists."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    import litellm

    litellm.suppress_debug_info = True
    settings = {name: _setting(name) for name in _DEFAULTS | _ROUTE}
    # cloudpickle knows only the plain class of modules, and Ray and Dask pickle with it.
    pickled_by_name = {"__reduce__": lambda module: (import_module, ("litellm",))}
    litellm.__class__ = type("module", (type(litellm),), settings | pickled_by_name)
    _keep_off_the_logging_worker()
    _keep_refusals()
    # A call that is cancelled while litellm prepares it leaves one of litellm's coroutines behind.
    warnings.filterwarnings("ignore", "coroutine '.*acompletion.*' was never awaited", RuntimeWarning)
    close_at_exit()
    return litellm


@contextmanager
def isolated(own_server: bool) -> Iterator[None]:
    token = _in_force.set(_DEFAULTS | _ROUTE if own_server else _DEFAULTS)
    try:
        yield
    finally:
        _in_force.reset(token)


def _keep_off_the_logging_worker() -> None:
    """Drop what our calls would log, since they have no callbacks.

    litellm has one worker for callbacks, which moves to the loop that last used it and takes the waiting ones along.
    """
    worker = import_module("litellm.litellm_core_utils.logging_worker").GLOBAL_LOGGING_WORKER
    enqueue = worker.ensure_initialized_and_enqueue

    def unless_ours(async_coroutine: Coroutine[Any, Any, Any], *arguments: Any, **keywords: Any) -> None:
        if _in_force.get():
            async_coroutine.close()
        else:
            enqueue(async_coroutine, *arguments, **keywords)

    worker.ensure_initialized_and_enqueue = unless_ours


def _keep_refusals() -> None:
    """Keep the refusals of our calls, of which litellm's bridge from the Responses API makes an empty reply."""
    module = import_module("litellm.completion_extras.litellm_responses_transformation.transformation")
    bridge = module.LiteLLMResponsesTransformationHandler
    transform = bridge.transform_response

    def with_refusal(self: Any, model: str, raw_response: Any, *arguments: Any, **keywords: Any) -> Any:
        response = transform(self, model, raw_response, *arguments, **keywords)
        if _in_force.get():
            restore_refusal(response, raw_response.output)
        return response

    bridge.transform_response = with_refusal


def _setting(name: str) -> property:
    def read(module: Any) -> Any:
        ours = _in_force.get()
        if ours and name in ours:
            return copy(ours[name])
        if name not in vars(module):
            raise AttributeError(name)
        return vars(module)[name]

    def write(module: Any, value: Any) -> None:
        if name not in (_in_force.get() or ()):
            vars(module)[name] = value

    return property(read, write, lambda module: vars(module).pop(name))
