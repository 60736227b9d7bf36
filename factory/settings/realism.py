"""How made images are compared with real ones."""

from dataclasses import dataclass

from factory.settings.fields import key


@dataclass(frozen=True, kw_only=True)
class RealismSettings:
    extractor: str = key("facebook/dinov2-small", "The Hugging Face model, or its folder, for FID and KID.")
    sample: int = key(500, "The most images of each set, evenly spaced.", ge=2, le=2000)
