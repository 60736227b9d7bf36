"""The one interface to files, on a disk or in S3."""

import os
import re

from factory.errors import InputError
from factory.storage.base import Claim, Entry, Location
from factory.storage.local import LocalPath

__all__ = ["Claim", "Entry", "LocalPath", "Location", "locate"]

_S3 = re.compile(r"s3://([\w.-]+)(?:/(.*))?", re.I | re.S | re.A)


def locate(path: str | os.PathLike[str] | Location) -> Location:
    """The location that a user's path names; local paths become absolute, so that workers agree."""
    text = str(path)
    if "://" not in text:
        return LocalPath(_resolved(os.path.expanduser(text)))
    if not (match := _S3.fullmatch(text)) or re.search(r"\?.*(secret|signature|token)", text, re.I):
        # The rest of it may hold a password.
        raise InputError(
            f"a path that starts with {text.partition('://')[0]}:// is neither local nor s3://BUCKET/KEY; "
            "credentials and endpoints go in the AWS environment variables or profile"
        )
    from factory.storage.s3 import S3Path

    return S3Path(match[1], (match[2] or "").rstrip("/"))


def _resolved(path: str) -> str:
    """A link into a cache of blobs, as DVC and Hugging Face keep, stays under its name, beside its images."""
    real, (folder, name) = os.path.realpath(path), os.path.split(path)
    is_blob = os.path.isfile(real) and os.path.splitext(real)[1] != os.path.splitext(name)[1]
    return os.path.join(os.path.realpath(folder), name) if is_blob else real
