"""Whether a hosted seat can be shown an image."""

from functools import cache
from urllib.parse import urlsplit

from council.config.schema import SeatConfig
from council.models.catalogue import listed_fact, listing
from council.models.isolation import load_litellm

_PROBE = "data:image/png;base64,AAAA"
# The kinds of address that litellm hands on. It downloads any other itself, from inside the user's network.
_HANDED_ON = {
    **dict.fromkeys(("openai", "azure", "openrouter", "hosted_vllm", "litellm_proxy"), ("http://", "https://")),
    "anthropic": ("https://",),
}


def is_listed_as_blind(seat: SeatConfig) -> bool:
    """Whether litellm lists the model, and not as one that sees. An unlisted one is left to its server to refuse."""
    return bool(listing(seat)) and not listed_fact(seat, "supports_vision")


@cache
def drops_images(model: str, provider: str) -> bool:
    """Whether litellm would send only the text of a message with an image. It does for some, and says nothing."""
    litellm = load_litellm()
    image = {"type": "image_url", "image_url": {"url": _PROBE}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, image]}]
    try:
        config = litellm.ProviderConfigManager.get_provider_chat_config(model, litellm.LlmProviders(provider))
        return isinstance(config, litellm.OpenAIGPTConfig) and _PROBE not in str(
            config._transform_messages(messages, model)
        )
    except Exception:  # A route that can't be tried without a call, such as a provider of the user's own.
        return False


def hands_on(provider: str, address: str) -> bool:
    """Whether an image's address would reach the provider as it is, with nothing fetched from here."""
    # litellm reads the start of what may be a PDF, to find out.
    may_be_a_pdf = any(text.lower().endswith(".pdf") for text in (address, urlsplit(address).path))
    return address.startswith(_HANDED_ON.get(provider, ())) and not may_be_a_pdf
