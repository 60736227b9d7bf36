"""Which class names the thermal prior knows, and how each behaves. Imports no torch."""

import re
from enum import Enum


class Material(Enum):
    PERSON = "person"
    ANIMAL = "animal"
    VEHICLE = "vehicle"
    CYCLE = "cycle"
    MACHINE = "machine"
    SKY = "sky"
    GROUND = "ground"
    PLANT = "plant"
    WATER = "water"
    INERT = "inert"  # with no heat of its own, though the sun may warm it


NAMES = {
    Material.PERSON: """
        person, people, pedestrian, human, man, woman, child, rider, cyclist, bicyclist, motorcyclist, worker,
        walker, swimmer, soldier, person sitting, sitting person""",
    Material.ANIMAL: """
        animal, bird, cat, dog, horse, sheep, cow, cattle, elephant, bear, zebra, giraffe, deer, boar, pig,
        goat, fox, wolf, rabbit""",
    Material.VEHICLE: """
        car, vehicle, automobile, van, suv, taxi, pickup, pickup truck, truck, lorry, bus, tractor, forklift,
        caravan, trailer""",
    Material.CYCLE: "bicycle, bike, cycle, motorcycle, motorbike, motor, moped, scooter, tricycle",
    Material.MACHINE: """
        train, tram, on rails, boat, ship, airplane, aeroplane, aircraft, tv, tv monitor, monitor, laptop,
        oven, microwave, toaster, hair drier, light, lamp, street light, traffic light""",
    Material.SKY: "sky, cloud",
    Material.GROUND: """
        road, street, ground, pavement, sidewalk, parking, crosswalk, lane marking, rail track, railroad,
        platform, playingfield, floor, floor wood, rug, gravel, sand, dirt""",
    Material.PLANT: "vegetation, tree, bush, plant, potted plant, grass, flower, terrain",
    Material.WATER: "water, sea, river, lake, snow",
    Material.INERT: """
        building, house, roof, wall, wall brick, wall stone, wall tile, wall wood, ceiling, door, window,
        window blind, stairs, bridge, tunnel, fence, guard rail, pole, traffic sign, stop sign, curb, cone,
        traffic cone, fire hydrant, parking meter, bench, mountain, rock, tent, banner, net, backpack,
        umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat,
        baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon,
        bowl, food, fruit, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake,
        chair, couch, sofa, bed, table, dining table, toilet, mouse, remote, keyboard, cell phone, sink,
        refrigerator, book, clock, vase, scissors, teddy bear, toothbrush, blanket, cardboard, counter,
        curtain, mirror, pillow, shelf, towel, cabinet, paper""",
}
# Words that data sets add to a name without changing what it is made of.
QUALIFIERS = {"other", "merged", "stuff", "group"}


def _plain(name: str) -> str:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return "".join(word for word in words if word not in QUALIFIERS)


_MATERIALS = {_plain(name): material for material, names in NAMES.items() for name in names.split(",")}


def material_of(name: str) -> Material | None:
    """None for a class that the prior does not know, which is painted as an inert one.

    Case, separators and plurals do not matter.
    """
    plain = _plain(name)
    forms = (plain.removesuffix(ending) for ending in ("", "s", "es", "group"))
    return next((_MATERIALS[form] for form in forms if form in _MATERIALS), None)
