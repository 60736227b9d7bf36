import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from factory.models import winograd
from factory.models.blocks import mirrored_conv
from factory.models.rearranged import EnlargingConv, suits_winograd


def assert_same_with_gradients(ours, reference, inputs):
    assert ours.shape == reference.shape
    direction = torch.randn_like(ours)
    gradients = (torch.autograd.grad(result, inputs, direction) for result in (ours, reference))
    for got, wanted in [(ours, reference), *zip(*gradients, strict=True)]:
        assert (got - wanted).abs().max() <= 2e-4 * wanted.abs().max() + 1e-4


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.tuples(*[st.integers(1, 3)] * 3), st.tuples(*[st.integers(3, 125)] * 2), st.integers(0, 1))
def test_it_is_torchs_convolution_at_any_size(counts, size, margin):
    torch.manual_seed(0)
    images, inputs, outputs = counts
    features = torch.randn(images, inputs, *size, requires_grad=True)
    weight = torch.randn(outputs, inputs, 3, 3, requires_grad=True)
    ours = winograd.Convolution.apply(features, weight, winograd.transformed(weight), margin)
    assert_same_with_gradients(ours, F.conv2d(features, weight, padding=margin), (features, weight))


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 1)])
def test_wide_layers_are_the_plain_ones(kernel, stride):
    torch.manual_seed(0)
    features, conv = torch.randn(2, 128, 31, 37, requires_grad=True), mirrored_conv(128, 4, kernel, stride)
    assert suits_winograd(features)
    seen = F.interpolate(features, scale_factor=2) if kernel == 5 else features
    plain = F.conv2d(F.pad(seen, [kernel // 2] * 4, mode="reflect"), conv.weight, conv.bias, stride)
    ours = (EnlargingConv(conv, torch.float32) if kernel == 5 else conv)(features)
    assert_same_with_gradients(ours, plain, (features, *conv.parameters()))
