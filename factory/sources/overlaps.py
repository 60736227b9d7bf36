"""Images that several splits list."""

from dataclasses import replace

from factory.sources.fetching import Files
from factory.sources.layout import Index


def held_apart(indexes: dict[str, Index]) -> dict[str, Index]:
    """Each belongs only to the split that is trained on least."""
    folders = {split: own.fetcher.images for split, own in indexes.items() if isinstance(own.fetcher, Files)}
    sharing = [
        split
        for split, own in folders.items()
        if sum(own.holds(other) or other.holds(own) for other in folders.values()) > 1
    ]
    apart, taken = dict(indexes), set[str]()
    for split in sorted(sharing, key=lambda split: (split == "train", split == "val")):
        prefix = f"{folders[split]}/"
        rows = [row for row in indexes[split].rows if prefix + row.source_id not in taken]
        taken.update(prefix + row.source_id for row in rows)
        apart[split] = replace(indexes[split], rows=rows)
        if not rows and taken:
            del apart[split]
    if len(apart) == 1 < len(indexes):  # lists that are all the same say that nothing is held out
        return {"train": next(iter(apart.values()))}
    return apart
