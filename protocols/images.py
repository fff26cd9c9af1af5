"""A picture that the seats are shown."""

from pydantic import Field

from council.base.frozen import Frozen


class Image(Frozen):
    """A picture in a question, whose text marks its place with `marker(n)`.

    Attributes:
        fingerprint: That of its bytes, or of its address if it is only linked to.
        url: A data URL, or an address for the provider to fetch. It is never stored in a trace's own line.
    """

    fingerprint: str
    url: str = Field("", repr=False, exclude=True)


def marker(number: int) -> str:
    """What stands in a question's text for its image of this number, counted from 1."""
    return f"[image {number}]"
