"""This recipe's translators, and the methods that fit them."""

from factory.sar.method import SarFastMethod
from factory.sar.ms_cyclegan import MsCycleGanMethod
from factory.sar.translators import MsCycleGan, SarFast
from factory.training.method import Methods
from factory.translators.base import Translators

TRANSLATORS: Translators = {"sar_fast": SarFast, "ms_cyclegan": MsCycleGan}
METHODS: Methods = {"sar_fast": SarFastMethod, "ms_cyclegan": MsCycleGanMethod}
