"""What a detector needs of a sample. Loaders use this without importing torch."""

from factory.imaging import to_gray
from factory.labels.geometry import scale
from factory.labels.model import Labels
from factory.sample import Sample
from factory.settings.data import GeometrySettings


def gray_frame(frame: Sample, short_side: int | None) -> Sample:
    """Scaled, and with only the labels that training reads, since each costs time to move."""
    labels = Labels(frame.labels.semantic, frame.labels.objects)
    return scale(
        Sample(frame.source_id, to_gray(frame.image), labels), GeometrySettings(short_side=short_side)
    )
