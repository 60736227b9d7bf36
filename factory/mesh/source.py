from factory.settings.mesh import MeshSource
from factory.sources.indexing import index_layout
from factory.sources.layout import Index


def index_source(settings: MeshSource, role: str, *, labelled: bool) -> dict[str, Index]:
    return index_layout(settings, role, labelled=labelled)
