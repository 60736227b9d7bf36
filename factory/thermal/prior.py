"""The physical prior: how warm things are and how cameras show them, as normal distributions.

Temperatures are in standard deviations of an image's background. The ranges are wide on purpose,
since weather and the hour decide as much as the material does.
"""

from typing import NamedTuple

from factory.thermal.materials import Material


class Normal(NamedTuple):
    mean: float = 0.0
    spread: float = 0.0


class Surface(NamedTuple):
    """What one map of the background adds to each of three fields."""

    temperature: Normal = Normal()
    polarity: Normal = (
        Normal()
    )  # the factor on the photograph's edges, which may thus flip from place to place
    hot_spots: Normal = Normal()  # only where its sum is above 0 does it add heat


class Part(NamedTuple):
    """What one map of an object adds to it."""

    passive: Normal = Normal()  # to its temperature
    powered: Normal = Normal()  # to the logarithm of the heat from a metabolism, an engine or the sun


PAINTS, WAVES = 4, 3
SURFACES = {
    "level": Surface(polarity=Normal(-0.15, 0.15), hot_spots=Normal(-1.9, 0.5)),
    # Dark surfaces absorb more sunlight, and hollows are both dark and warm.
    "shade": Surface(Normal(-0.3, 0.35), hot_spots=Normal(0, 0.3)),
    "forms": Surface(Normal(-0.1, 0.15), hot_spots=Normal(0, 0.6)),
    "detail": Surface(Normal(-0.1, 0.12), hot_spots=Normal(0, 0.1)),
    # What shines mirrors the cold sky.
    "glints": Surface(Normal(-0.1, 0.18)),
    "sky": Surface(Normal(-1.8, 0.7), hot_spots=Normal(-3)),
    "ground": Surface(Normal(-0.5, 0.8), Normal(0, 0.1), Normal(-1)),
    "plant": Surface(Normal(0.1, 0.4), hot_spots=Normal(-0.5)),
    "water": Surface(Normal(-0.8, 0.6), hot_spots=Normal(-2)),
    "horizon": Surface(Normal(0.25, 0.2), hot_spots=Normal(0.5)),
    "lamps": Surface(Normal(1, 1), hot_spots=Normal(1, 1)),
    "foliage": Surface(Normal(0, 0.25)),
    "gravel": Surface(Normal(0.05, 0.04)),
    **{f"paint{i}": Surface(Normal(0, 0.5), Normal(0, 0.15), Normal(0, 0.5)) for i in range(PAINTS)},
    **{f"wave{i}": Surface(Normal(0, 0.14), Normal(0, 0.09), Normal(0, 0.4)) for i in range(WAVES)},
}

# One draw for the whole image. All but `blur` are logarithms.
FRAME = {
    "power": Normal(0, 0.25),  # a factor on all powered heat, which stands out more in cold weather
    "hot_spots": Normal(1.0, 0.4),
    "edges": Normal(0, 0.35),
    "walls": Normal(0.05, 0.2),
    "marks": Normal(-0.5, 0.2),
    "blur": Normal(0.25, 0.4),  # below 0 the camera sharpens
    "noise": Normal(-2.7, 0.5),
    "stripes": Normal(-3.7, 0.6),
    "black": Normal(0.95, 0.2),  # how far below the background's mean the image turns black
    "span": Normal(2.8, 0.2),  # from black to white
    "bend": Normal(0.6, 0.3),  # 0 is a linear camera; automatic gain compresses the hot end
}

_FUR = {
    "body": Part(Normal(0.2, 0.3), Normal(1.75, 0.3)),
    "rim": Part(powered=Normal(-0.2, 0.2)),
    "shade": Part(powered=Normal(0, 0.2)),
    "detail": Part(Normal(0, 0.1), Normal(0, 0.12)),
    "creases": Part(powered=Normal(-0.15, 0.1)),
    "folds": Part(powered=Normal(0, 0.18)),
    "patches": Part(powered=Normal(0, 0.15)),
}
PARTS = {
    Material.ANIMAL: _FUR,
    Material.PERSON: {
        **_FUR,
        "detail": Part(Normal(0, 0.1), Normal(-0.1, 0.15)),
        "cloth": Part(powered=Normal(0.2, 0.1)),
        "head": Part(powered=Normal(0.35, 0.25)),
        "skin": Part(powered=Normal(0.6, 0.3)),
        "legs": Part(powered=Normal(0.2, 0.3)),
        "coat": Part(powered=Normal(-0.55, 0.45)),
        "bag": Part(powered=Normal(-0.6, 0.6)),
    },
    Material.VEHICLE: {
        "body": Part(Normal(0.7, 0.3), Normal(0, 0.45)),
        "shade": Part(Normal(-0.15, 0.15), Normal(-0.05, 0.15)),
        "forms": Part(Normal(-0.05, 0.08), Normal(0, 0.08)),
        "detail": Part(Normal(-0.03, 0.04), Normal(0, 0.05)),
        "glints": Part(Normal(-0.1, 0.1)),
        "patches": Part(Normal(0, 0.06), Normal(0, 0.12)),
        "glass": Part(Normal(-0.6, 0.7), Normal(-0.8, 0.7)),
        "roof": Part(Normal(-0.4, 0.5), Normal(-0.6, 0.4)),
        "seams": Part(Normal(-0.4, 0.4), Normal(-0.2, 0.3)),
        "flanks": Part(Normal(0.25, 0.3), Normal(0.5, 0.3)),
        "tyres": Part(Normal(0.1, 0.15), Normal(0.4, 0.4)),
        "underside": Part(Normal(0.1, 0.15), Normal(0.4, 0.4)),
        "fittings": Part(Normal(0, 0.1), Normal(0.9, 0.5)),
        "mirrors": Part(Normal(-0.5, 0.4), Normal(-0.6, 0.5)),
        # Paint emits less, and mirrors more, where it curves away from the camera.
        "rim": Part(Normal(-0.3, 0.4), Normal(-0.3, 0.3)),
        "sheen": Part(Normal(0, 0.4), Normal(0, 0.35)),
        "grooves": Part(Normal(-0.1, 0.7), Normal(0, 0.4)),
        "trim": Part(Normal(-0.7, 0.5), Normal(-0.4, 0.3)),
    },
    Material.CYCLE: {
        "body": Part(Normal(0.3, 0.2), Normal(-2, 0.5)),
        "forms": Part(Normal(-0.02, 0.08)),
        "detail": Part(Normal(-0.05, 0.12)),
        "glints": Part(Normal(-0.25, 0.2)),
        "wheels": Part(Normal(0.15, 0.25), Normal(0.6, 0.5)),
        "tubes": Part(Normal(-0.05, 0.2)),
        "saddles": Part(Normal(-1.1, 0.5)),
    },
    Material.INERT: {
        "body": Part(Normal(0, 0.1), Normal(-2.5, 0.5)),
        "bulk": Part(Normal(0.15, 0.6), Normal(1.8, 0.5)),
        "shade": Part(Normal(0, 0.15), Normal(0, 0.25)),
        "forms": Part(Normal(0, 0.12)),
        "texture": Part(Normal(0.25, 0.3)),
    },
    Material.MACHINE: {
        "body": Part(Normal(0, 0.3), Normal(0.7, 0.5)),
        "shade": Part(Normal(0, 0.3), Normal(0, 0.2)),
        "forms": Part(Normal(0, 0.1), Normal(0, 0.2)),
        "patches": Part(Normal(0, 0.1), Normal(0, 0.2)),
    },
}
# How much of the temperature that it would have as mere background an object loses. A vehicle keeps much:
# painted wholly apart, it would be told from its surroundings by the painting rather than by its shape.
OPACITY = {
    Material.PERSON: 1.0,
    Material.ANIMAL: 1.0,
    Material.VEHICLE: 0.45,
    Material.CYCLE: 0.8,
    Material.MACHINE: 0.3,
    Material.INERT: 0.2,
}
# The range of one factor on all of a vehicle's parts but `body`: a van's side is plain, a hatchback's busy.
BOLDNESS = (0.3, 1.2)
LIVING = (Material.PERSON, Material.ANIMAL)
