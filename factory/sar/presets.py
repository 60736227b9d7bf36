"""This recipe's translators, and the methods that fit them."""

from factory.sar.translators import MsCycleGan
from factory.training.ms_cyclegan import MsCycleGanMethod
from factory.translators.base import Methods, Translators

TRANSLATORS: Translators = {"ms_cyclegan": MsCycleGan}
METHODS: Methods = {"ms_cyclegan": MsCycleGanMethod}
