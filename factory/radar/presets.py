"""The restorers by preset, and the methods that fit them."""

from factory.radar.restorers import OpenCvRestorer, PartialConvRestorer, SeaRestorer
from factory.radar.training import PartialConvMethod, SeaMethod
from factory.translators.base import Methods, Translators

TRANSLATORS: Translators = {
    "sea": SeaRestorer,
    "partial_conv": PartialConvRestorer,
    "telea": OpenCvRestorer,
    "navier_stokes": OpenCvRestorer,
}
METHODS: Methods = {"sea": SeaMethod, "partial_conv": PartialConvMethod}
