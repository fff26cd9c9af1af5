"""The pictures of a file of traces, each kept once under its fingerprint in a folder beside it."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from council.base.errors import InputError, blamed
from council.files.text import drafted
from council.protocols.images import FORMATS, Image, bytes_in, is_an_address, require_few_bytes
from council.protocols.question import Q

_ADDRESS = "url"
_SUFFIXES = (*map(str.lower, FORMATS), _ADDRESS)


class ImageStore:
    """The folder NAME.images, which serves every file beside it whose name is NAME up to its first dot."""

    def __init__(self, beside: Path) -> None:
        beside = beside.resolve()
        self.folder = beside.with_name(f"{beside.name.lstrip('.').partition('.')[0]}.images")

    def keep(self, images: Iterable[Image]) -> None:
        """Save those that it lacks. Call it before writing a line that names them."""
        for image in images:
            if self._file_of(image.fingerprint) is None and (url := _url_if_known(image)):
                is_linked = is_an_address(url)
                suffix = _ADDRESS if is_linked else url.partition(";")[0].rpartition("/")[2]
                with drafted(self.folder / f"{image.fingerprint}.{suffix}") as draft:
                    draft.write_bytes(url.encode() if is_linked else bytes_in(url))

    def attached(self, question: Q) -> Q:
        """The question or trace, with images that are read from here when they are needed."""
        if not question.images:
            return question
        images = (Image(fingerprint=x.fingerprint, url=partial(self._url, x.fingerprint)) for x in question.images)
        return question.model_copy(update={"images": tuple(images)})

    def _file_of(self, fingerprint: str) -> Path | None:
        return next(filter(Path.is_file, (self.folder / f"{fingerprint}.{suffix}" for suffix in _SUFFIXES)), None)

    def _url(self, fingerprint: str) -> str:
        path = self._file_of(fingerprint)
        if path is None:
            raise InputError(f"the image {fingerprint} is not in {self.folder}; keep that folder with its traces")
        with blamed(str(path)):
            try:
                require_few_bytes(path.stat().st_size)
                data = path.read_bytes()
            except OSError as error:
                raise InputError(f"it can't be read: {error.strerror}") from None
            image = Image.of(data.decode() if path.suffix == f".{_ADDRESS}" else data)
            if image.fingerprint != fingerprint:
                raise InputError("it has been changed since the seats saw it")
        return image.url


def are_at_hand(images: Iterable[Image]) -> bool:
    """Whether all these could be shown again."""
    return all(map(_url_if_known, images))


def _url_if_known(image: Image) -> str:
    """Traces that were copied without their pictures still serve every rule that calls no model."""
    try:
        return image.url
    except InputError:
        return ""
