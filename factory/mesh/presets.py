"""This recipe's translator, and the method that fits it."""

from factory.mesh.fitting import ShadedMethod
from factory.mesh.shaded import Shaded
from factory.training.method import Methods
from factory.translators.base import Translators

TRANSLATORS: Translators = {"shaded": Shaded}
METHODS: Methods = {"shaded": ShadedMethod}
