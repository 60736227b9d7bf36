from factory.settings.sar import SarSource
from factory.sources.indexing import index_layout
from factory.sources.layout import Index


def index_source(settings: SarSource, role: str, *, labelled: bool) -> dict[str, Index]:
    return index_layout(settings, role, labelled=labelled)
