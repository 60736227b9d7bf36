"""This recipe's translators, and the methods that fit them."""

from factory.translators.base import Methods, Translators

TRANSLATORS: Translators = {}
METHODS: Methods = {}
