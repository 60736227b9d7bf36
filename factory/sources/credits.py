"""A source's licence and credits, which its releases carry over."""

import re

from factory.sources.listing import is_split, visible_children
from factory.storage import Location
from factory.text import ENCODING

LONGEST = 40_000  # characters; the GPL has 35,000
_NAMES = re.compile(
    r"(licen[cs]es?|copying|notice|attribution|credits|citation|source|readme\.dataset)(\.(md|txt|cff|bib))?",
    re.I,
)


def read_documents(path: Location) -> dict[str, str]:
    """Those in a source's folder, and for a split or an `annotations` folder also those above it."""
    folder = path.parent if path.is_file() else path
    is_inner = is_split(folder.name) or folder.name.lower() in ("annotations", "images")
    documents = {}
    for place in (folder.parent, folder) if is_inner else (folder,):
        for name in visible_children(place):
            if _NAMES.fullmatch(name) and (place / name).is_file():
                documents[name] = (place / name).read().decode(ENCODING, "replace")[:LONGEST]
    return documents
