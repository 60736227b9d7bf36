"""The `resnet50` and `panoptic_small` presets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from timm.layers import freeze_batch_norm_2d
from torch import Tensor

from factory.detectors.base import BackboneDetector
from factory.detectors.fusion import fuse
from factory.detectors.restore import Shape, restore_detections, restore_logits
from factory.detectors.targets import (
    box_targets,
    box_window,
    class_lookup,
    class_map,
    taught_objects,
    thing_ids,
)
from factory.detectors.views import View, stack_padded
from factory.labels.model import BACKGROUND, Category
from factory.labels.prediction import Prediction
from factory.metrics.panoptic_quality import PanopticQuality
from factory.models.backbone import Backbone
from factory.models.panoptic_fpn import PUBLISHED, SMALL, PanopticFPN
from factory.models.segmenter import IGNORED
from factory.settings.detector import ResolvedSettings

THING = 1  # the semantic head's classes: labelled background, any thing, then each kind of stuff


class PanopticDetector(BackboneDetector):
    def __init__(self, settings: ResolvedSettings, categories: Sequence[Category]) -> None:
        super().__init__(settings, categories)
        self.things = thing_ids(categories)
        stuff = [category.id for category in categories if not category.isthing]
        self.stuff_ids = np.array([BACKGROUND, BACKGROUND, *stuff], np.uint16)
        stuff_classes = {category_id: number for number, category_id in enumerate(stuff, THING + 1)}
        self.lookup = class_lookup(dict.fromkeys(self.things, THING) | stuff_classes)
        size = PUBLISHED if settings.preset == "resnet50" else SMALL
        backbone = Backbone.of(settings, size.levels)
        if size is PUBLISHED:
            freeze_batch_norm_2d(backbone)  # two images are too few for statistics
        self.network = PanopticFPN(backbone, size, len(self.things), len(self.stuff_ids))

    def targets(self, views: Sequence[View]) -> dict[str, Any]:
        targets, maps = [], []
        for view in views:
            classes = class_map(view, self.lookup, 0)
            objects = taught_objects(view, self.things)
            masks = np.zeros((len(objects), *classes.shape), np.uint8)
            for pixels, instance in zip(masks, objects, strict=True):
                if instance.mask is None:
                    classes[box_window(instance.bbox)] = IGNORED
                else:
                    pixels[instance.mask.window] = instance.mask.pixels
            classes[masks.any(0)] = THING
            outlined = torch.tensor([instance.mask is not None for instance in objects], dtype=torch.bool)
            target = box_targets(objects, self.things) | {"masks": torch.from_numpy(masks)}
            targets.append({name: values[outlined] for name, values in target.items()})
            maps.append(classes)
        return {"targets": targets, "classes": stack_padded(maps, IGNORED)}

    def metric(self, categories: Sequence[Category]) -> PanopticQuality:
        return PanopticQuality(categories)

    def _predict(self, padded: Tensor, seen: Shape, shape: Shape) -> Prediction:
        found, logits = self.network.detect(padded)
        objects = restore_detections(found, seen, shape, self.things)
        panoptic = fuse(objects, self.stuff_ids[restore_logits(logits, seen, shape).cpu().numpy().argmax(0)])
        categories = np.array(
            [BACKGROUND, *(segment.category_id for segment in panoptic.segments)], np.uint16
        )
        return Prediction(semantic=categories[panoptic.ids], objects=objects, panoptic=panoptic)
