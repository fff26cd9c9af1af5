"""Whether a hosted seat can be shown an image."""

from urllib.parse import urlsplit

from council.config.schema import SeatConfig
from council.models.catalogue import listed_fact, listing

# The kinds of address that litellm hands on. It downloads any other itself, from inside the user's network.
_HANDED_ON = {
    **dict.fromkeys(("openai", "azure", "openrouter", "hosted_vllm", "litellm_proxy"), ("http://", "https://")),
    "anthropic": ("https://",),
}


def is_listed_as_blind(seat: SeatConfig) -> bool:
    """Whether litellm lists the model, and not as one that sees. An unlisted one is left to its server to refuse."""
    return bool(listing(seat)) and not listed_fact(seat, "supports_vision")


def hands_on(provider: str, address: str) -> bool:
    """Whether an image's address would reach the provider as it is, with nothing fetched from here."""
    # litellm reads the start of what may be a PDF, to find out.
    may_be_a_pdf = any(text.lower().endswith(".pdf") for text in (address, urlsplit(address).path))
    return address.startswith(_HANDED_ON.get(provider, ())) and not may_be_a_pdf
