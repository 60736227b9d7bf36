"""Phase congruency (Kovesi, 1999): near 1 where all scales agree on an edge, whatever its contrast."""

from functools import lru_cache

import cv2
import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.metrics.log_gabor import WAVELENGTHS, filter_bank

Plane = NDArray[np.float32]

SCALES = len(WAVELENGTHS)
# Python floats would make Numba compute in double precision.
TINY = np.float32(1e-12)
FLAT_AMPLITUDE = np.float32(1e-4)  # below this, responses are the FFT's rounding noise

# A bank takes 64 bytes a pixel, and a source may hold images of any number of sizes.
_cached_bank = lru_cache(maxsize=8)(filter_bank)


def phase_congruency(images: Tensor) -> Tensor:
    """Of N x H x W float images at once, in few passes over memory, which suits a GPU."""
    filters, noise_gains = _cached_bank(*images.shape[1:], images.device)
    spectra = torch.fft.fft2(images, norm="forward")[:, None, None]
    responses = torch.fft.ifft2(spectra * filters, norm="forward")  # images x orientations x scales x H x W
    amplitudes, total = responses.abs(), responses.sum(2)
    noise = amplitudes[:, :, 0].flatten(2).median(2).values * noise_gains
    askew = torch.linalg.vector_norm(responses.mul_(total.sgn().conj()[:, :, None]).imag, 1, 2)
    energy = total.abs().sub_(askew).sub_(noise[..., None, None]).relu_()
    return energy.sum(1) / amplitudes.sum((1, 2)).add_(float(FLAT_AMPLITUDE))


class CpuPhaseCongruency:
    """The same for one image at a time, in buffers that are reused and so stay in the CPU's cache."""

    def __init__(self, height: int, width: int) -> None:
        self.filters, self.noise_gains = (
            part.numpy() for part in _cached_bank(height, width, torch.device("cpu"))
        )
        self.spectrum = np.empty((height, width, 2), np.float32)
        self.responses = np.empty((SCALES, height, width, 2), np.float32)
        self.maps = np.empty((4, height * width), np.float32)

    def __call__(self, image: Plane) -> Plane:
        energy, amplitude, oriented_energy, finest_power = self.maps
        energy[:], amplitude[:] = 0, FLAT_AMPLITUDE
        middle = (image.size - 1) // 2
        cv2.dft(image, self.spectrum, cv2.DFT_COMPLEX_OUTPUT | cv2.DFT_SCALE)
        for filters, noise_gain in zip(self.filters, self.noise_gains, strict=True):
            for gains, response in zip(filters, self.responses, strict=True):
                _filter(self.spectrum.ravel(), gains.ravel(), response.ravel())
                cv2.dft(response, response, cv2.DFT_INVERSE)
            _measure(self.responses.reshape(SCALES, -1), oriented_energy, finest_power, amplitude)
            finest_power.partition(middle)
            _add_excess(oriented_energy, np.sqrt(finest_power[middle]) * noise_gain, energy)
        return (energy / amplitude).reshape(image.shape)


# In these kernels complex numbers are flat pairs of floats, which LLVM vectorises.
_kernel = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)


@_kernel
def _filter(spectrum: Plane, gains: Plane, out: Plane) -> None:
    for i in range(len(gains)):
        gain, real, imaginary = gains[i], spectrum[2 * i], spectrum[2 * i + 1]
        out[2 * i], out[2 * i + 1] = real * gain, imaginary * gain


@_kernel
def _measure(responses: Plane, energy: Plane, finest_power: Plane, total_amplitude: Plane) -> None:
    """From one orientation's response at each scale: how well their phases align, and their summed size."""
    a, b, c, d = responses[0], responses[1], responses[2], responses[3]
    for i in range(len(energy)):
        even = a[2 * i], b[2 * i], c[2 * i], d[2 * i]
        odd = a[2 * i + 1], b[2 * i + 1], c[2 * i + 1], d[2 * i + 1]
        total_even, total_odd = even[0] + even[1] + even[2] + even[3], odd[0] + odd[1] + odd[2] + odd[3]
        aligned = power = total_even * total_even + total_odd * total_odd
        amplitude = np.float32(0)
        for scale in range(SCALES):
            aligned -= abs(even[scale] * total_odd - odd[scale] * total_even)
            amplitude += np.sqrt(even[scale] * even[scale] + odd[scale] * odd[scale])
        energy[i] = aligned / (np.sqrt(power) + TINY)
        finest_power[i] = even[0] * even[0] + odd[0] * odd[0]
        total_amplitude[i] += amplitude


@_kernel
def _add_excess(energy: Plane, noise: np.float32, total: Plane) -> None:
    for i in range(len(energy)):
        total[i] += max(energy[i], noise) - noise
