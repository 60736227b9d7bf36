from factory.settings.small_targets import SmallTargetsSource
from factory.sources.indexing import index_layout
from factory.sources.layout import Index


def index_source(settings: SmallTargetsSource, role: str, *, labelled: bool) -> dict[str, Index]:
    return index_layout(settings, role, labelled=labelled)
