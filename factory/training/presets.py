"""The translators of ordinary images, and the methods that fit them."""

from factory.training.cyclegan import CycleGanMethod, SsimCycleGanMethod
from factory.training.fast import FastMethod
from factory.training.method import Methods
from factory.training.munit import EdgeMunitMethod, UnitMethod
from factory.translators.base import Translators
from factory.translators.fast import Fast
from factory.translators.gan import CycleGan, EdgeMunit, SsimCycleGan, Unit

TRANSLATORS: Translators = {
    "fast": Fast,
    "edge_munit": EdgeMunit,
    "cyclegan": CycleGan,
    "ssim_cyclegan": SsimCycleGan,
    "unit": Unit,
}
METHODS: Methods = {
    "fast": FastMethod,
    "edge_munit": EdgeMunitMethod,
    "cyclegan": CycleGanMethod,
    "ssim_cyclegan": SsimCycleGanMethod,
    "unit": UnitMethod,
}
