"""Which package indexes each kind of input."""

from factory.installation import require_extra
from factory.settings.data import InputSettings, SourceSettings
from factory.sources.indexing import index_layout
from factory.sources.layout import Index


def index_input(settings: InputSettings, role: str, *, labelled: bool, colour: bool) -> dict[str, Index]:
    """A kind's code is loaded only when it is named, since some need an extra."""
    if colour:
        require_extra("sar", "rasterio")
        from factory.sar.optical import index_optical

        return index_optical(settings, role)
    match settings.kind if isinstance(settings, SourceSettings) else None:
        case "mesh":
            require_extra("mesh", "trimesh", "embreex")
            from factory.mesh import source as mesh

            return mesh.index_source(settings, role, labelled=labelled)  # type: ignore[arg-type]
        case "sar":
            require_extra("sar", "rasterio")
            from factory.sar import source as sar

            return sar.index_source(settings, role, labelled=labelled)  # type: ignore[arg-type]
        case "radar":
            from factory.radar import source as radar

            return radar.index_source(settings, role, labelled=labelled)  # type: ignore[arg-type]
        case "small_targets":
            from factory.small_targets import source as targets

            return targets.index_source(settings, role, labelled=labelled)  # type: ignore[arg-type]
    return index_layout(settings, role, labelled=labelled)
