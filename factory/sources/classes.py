"""From a source's classes to a release's categories: renaming, merging, filtering and stable ids."""

import difflib
import itertools
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from factory.errors import InputError
from factory.labels.model import BACKGROUND, VOID, Category

_BACKGROUND_NAMES = ("background", "bg")
_VOID_NAMES = ("void", "ignore", "ignored", "unlabeled", "unlabelled", "none", "nodata")


@dataclass(frozen=True)
class SourceClass:
    """A class as a source lists it. `means` is BACKGROUND or VOID where it stands for no class at all."""

    id: int | str
    name: str
    isthing: bool
    means: int | None = None


@dataclass(frozen=True)
class ClassTable:
    """`scene` and `published` give each source class's id in a sample's `scene` and `labels`."""

    categories: tuple[Category, ...]
    scene: dict[SourceClass, int]
    published: dict[SourceClass, int]
    names: dict[int, str]
    things: frozenset[int]


def name_key(name: str) -> str:
    """What two spellings of one class name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def meaning_of(name: str) -> int | None:
    """BACKGROUND or VOID for a name that says so."""
    word = name_key(name).strip("_")
    return BACKGROUND if word in _BACKGROUND_NAMES else VOID if word in _VOID_NAMES else None


def build_class_table(
    classes: Iterable[SourceClass],
    renames: Mapping[str, str],
    *,
    keep: Sequence[str] | None,
    others: int,
    known: Sequence[Category],
    role: str,
) -> ClassTable:
    """Classes that `keep` leaves out become `others`, and get ids above every published one in the scene."""
    new_names = {name_key(old): new.strip() for old, new in renames.items()}
    named = {found: new_names.get(name_key(found.name), found.name) for found in classes}
    wanted = _wanted_names(keep, named, role)

    scene: dict[SourceClass, int] = {}
    published: dict[SourceClass, int] = {}
    kept: dict[SourceClass, str] = {}
    hidden: dict[SourceClass, str] = {}
    for found, name in named.items():
        if found.means is not None and name == found.name:
            scene[found] = published[found] = found.means
        elif (meaning := meaning_of(name)) is not None and not _is_class_called_none(found, name):
            # It keeps its own name in the scene, since `{person: background}` leaves a person as warm.
            hidden[found], published[found] = found.name, meaning
        elif wanted is None or wanted & {name_key(found.name), name_key(name)}:
            kept[found] = name
        else:
            hidden[found], published[found] = name, others

    categories, kept_ids = _number(kept, known, above=known)
    unpublished, hidden_ids = _number(hidden, (), above=[*known, *categories])
    everything = (*categories, *unpublished)
    return ClassTable(
        categories=categories,
        scene=scene | kept_ids | hidden_ids,
        published=published | kept_ids,
        names={category.id: category.name for category in everything},
        things=frozenset(category.id for category in everything if category.isthing),
    )


def _is_class_called_none(found: SourceClass, name: str) -> bool:
    """Among objects, as in `helmet` and `none`, it is a class like any other."""
    return found.isthing and name == found.name and name_key(name) == "none"


def _wanted_names(keep: Sequence[str] | None, named: Mapping[SourceClass, str], role: str) -> set[str] | None:
    if keep is None:
        return None
    valid = {name_key(name): name for found, new in named.items() for name in (found.name, new)}
    if not keep or not valid:
        problem = "is empty" if valid else "is set, but the source has no classes"
        raise InputError(f"{role}.classes {problem}; remove it")
    for name in keep:
        if name_key(name) not in valid:
            nearest = difflib.get_close_matches(name_key(name), valid, n=3, cutoff=0)
            listed = ", ".join(repr(valid[key]) for key in nearest)
            raise InputError(f"{role}.classes: the source has no class {name!r}; the nearest are {listed}")
    return {name_key(name) for name in keep}


def _number(
    named: Mapping[SourceClass, str], known: Sequence[Category], above: Sequence[Category]
) -> tuple[tuple[Category, ...], dict[SourceClass, int]]:
    """One category per name. Those that are not `known` get ids above all of `above`."""
    known_ids = {name_key(category.name): category.id for category in known}
    fresh_ids = itertools.count(max((category.id for category in above), default=0) + 1)
    categories: dict[str, Category] = {}
    for found, name in named.items():
        key = name_key(name)
        category = categories.get(key) or Category(known_ids.get(key) or next(fresh_ids), name, True)
        if category.id >= VOID:
            raise InputError(f"there are more than {VOID - 1:,} classes; merge some with classes.map")
        source_ids = tuple(dict.fromkeys((*category.source_ids, found.id)))
        # Merged with stuff, a thing is stuff: a region of it is no longer one object.
        categories[key] = replace(category, isthing=category.isthing and found.isthing, source_ids=source_ids)
    ids = {found: categories[name_key(name)].id for found, name in named.items()}
    return tuple(sorted(categories.values(), key=lambda category: category.id)), ids
