"""The restorers by preset, and the methods that fit them."""

from factory.radar.restorers import OpenCvRestorer, PartialConvRestorer, SeaRestorer
from factory.radar.training import PartialConvMethod, SeaMethod
from factory.training.method import Methods
from factory.translators.base import Translators

TRANSLATORS: Translators = {
    "sea": SeaRestorer,
    "partial_conv": PartialConvRestorer,
    "telea": OpenCvRestorer,
    "navier_stokes": OpenCvRestorer,
}
METHODS: Methods = {"sea": SeaMethod, "partial_conv": PartialConvMethod}
