"""Images that several splits list."""

from dataclasses import replace

from factory.errors import InputError
from factory.sources.fetching import Files
from factory.sources.layout import Index


def held_apart(indexes: dict[str, Index], role: str) -> dict[str, Index]:
    """Each belongs only to the split that is trained on least."""
    folders = {split: own.fetcher.images for split, own in indexes.items() if isinstance(own.fetcher, Files)}
    rows = {
        split: list(indexes[split].rows)
        for split, own in folders.items()
        if sum(own.holds(other) or other.holds(own) for other in folders.values()) > 1
    }
    paths = {
        split: {f"{folders[split]}/{row.source_id}" for row in own if row.image}
        for split, own in rows.items()
    }
    apart, taken = dict(indexes), set[str]()
    for split in sorted(rows, key=lambda split: (split == "train", split == "val")):
        # A copy is there only for a tool that insists on this split.
        if split != "train" and paths[split] and paths[split] == paths.get("train"):
            del apart[split]
            continue
        own = [row for row in rows[split] if f"{folders[split]}/{row.source_id}" not in taken]
        taken |= paths[split]
        apart[split] = replace(indexes[split], rows=own)
        if split == "train" and paths[split] and not any(row.image for row in own):
            raise InputError(
                f"{role}.path: every training image in {folders[split]} is also in a held-out split; "
                "remove them from its list"
            )
        if not own and taken:
            del apart[split]
    return apart
