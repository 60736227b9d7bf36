"""Casts rays with the Embree 4 that embreex ships, through its C interface.

embreex's own wrapper traces one ray at a time and has no instances. Packets of 16 neighbouring rays
are several times quicker, and with instances a view's thousand trees and cars cost nothing to add.
"""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from embreex import rtcore
from numpy.typing import NDArray

# The constants and signatures of embree4/rtcore.h.
_TRIANGLE, _INSTANCE = 0, 121
_INDICES, _VERTICES = 0, 1
_UINT3, _FLOAT3, _FLOAT3X4 = 0x5003, 0x9003, 0x9134
_OUT_OF_MEMORY = 4
_ROBUST, _COHERENT = 1 << 2, 1 << 16
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "rtcNewDevice": (c_void_p, c_char_p),
    "rtcGetDeviceError": (c_int, c_void_p),
    "rtcNewScene": (c_void_p, c_void_p),
    "rtcSetSceneFlags": (None, c_void_p, c_int),
    "rtcCommitScene": (None, c_void_p),
    "rtcReleaseScene": (None, c_void_p),
    "rtcNewGeometry": (c_void_p, c_void_p, c_int),
    "rtcSetNewGeometryBuffer": (c_void_p, c_void_p, c_int, c_int, c_int, c_size_t, c_size_t),
    "rtcSetGeometryInstancedScene": (None, c_void_p, c_void_p),
    "rtcSetGeometryTransform": (None, c_void_p, c_int, c_int, c_void_p),
    "rtcCommitGeometry": (None, c_void_p),
    "rtcAttachGeometry": (c_int, c_void_p, c_void_p),
    "rtcReleaseGeometry": (None, c_void_p),
    "rtcIntersect16": (None, c_void_p, c_void_p, c_void_p, c_void_p),
}
# The rows of an RTCRayHit16, each of 16 values. One more holds the lanes' mask.
_ORIGIN, _DIRECTION, _FAR, _MASK, _NORMAL, _FACE, _GEOMETRY, _COPY, _VALID = 0, 4, 8, 9, 12, 17, 18, 19, 23


@cache
def _embree() -> tuple[ctypes.CDLL, int]:
    library = ctypes.CDLL(rtcore.__file__)  # which finds the symbols of the Embree that it is linked to
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    device = library.rtcNewDevice(b"threads=1")
    _check(library, device)
    return library, device


def _check(library: ctypes.CDLL, device: int | None) -> None:
    """Embree only records an error, and a scene that it failed to build is all sky."""
    if (code := library.rtcGetDeviceError(device)) == _OUT_OF_MEMORY:
        raise MemoryError("Embree has no room for the mesh")
    if code:
        raise RuntimeError(f"Embree failed with RTCError {code}")


class _Scene:
    def __init__(self) -> None:
        self.library, self.device = _embree()
        self.handle = self.library.rtcNewScene(self.device)
        self.library.rtcSetSceneFlags(self.handle, _ROBUST)
        weakref.finalize(self, self.library.rtcReleaseScene, self.handle)

    def attach(self, geometry: int) -> None:
        self.library.rtcCommitGeometry(geometry)
        self.library.rtcAttachGeometry(self.handle, geometry)
        self.library.rtcReleaseGeometry(geometry)

    def commit(self) -> None:
        self.library.rtcCommitScene(self.handle)
        _check(self.library, self.device)


class Solid(_Scene):
    """Triangles, as faces x corners x 3, that are ready to be hit."""

    def __init__(self, triangles: NDArray[Any]) -> None:
        super().__init__()
        geometry = self.library.rtcNewGeometry(self.device, _TRIANGLE)
        corners = np.ascontiguousarray(triangles, np.float32).reshape(-1, 3)
        indices = np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)
        for kind, layout, rows in ((_VERTICES, _FLOAT3, corners), (_INDICES, _UINT3, indices)):
            buffer = self.library.rtcSetNewGeometryBuffer(geometry, kind, 0, layout, 12, len(rows))
            _check(self.library, self.device)
            ctypes.memmove(buffer, rows.ctypes.data, rows.nbytes)
        self.attach(geometry)
        self.commit()


class Hits(NamedTuple):
    """Maps of what each ray met first. Where it met nothing, `copy` is -1 and the rest 0."""

    distance: NDArray[np.float32]  # in lengths of the ray's direction
    copy: NDArray[np.int32]
    face: NDArray[np.int32]
    normal: NDArray[np.float32]  # 3 x height x width, on the side that the ray came from


class Arrangement(_Scene):
    """Copies of solids, each moved by a 3 x 4 matrix."""

    def __init__(self, solids: Sequence[Solid], moves: NDArray[Any]) -> None:
        super().__init__()
        moves = np.ascontiguousarray(moves, np.float32)
        for solid, move in zip(solids, moves, strict=True):
            geometry = self.library.rtcNewGeometry(self.device, _INSTANCE)
            self.library.rtcSetGeometryInstancedScene(geometry, solid.handle)
            self.library.rtcSetGeometryTransform(geometry, 0, _FLOAT3X4, move.ctypes.data)
            self.attach(geometry)
        self.commit()
        self._normal_moves = np.linalg.inv(moves[:, :, :3]).transpose(0, 2, 1).copy()

    def cast(self, origins: NDArray[Any], directions: NDArray[Any]) -> Hits:
        """Both broadcast to 3 x height x width."""
        shape = np.broadcast_shapes(origins.shape, directions.shape)
        starts, ways = (np.broadcast_to(np.asarray(part, "f4"), shape) for part in (origins, directions))
        size = shape[1:]
        hits = Hits(np.zeros(size, "f4"), np.empty(size, "i4"), np.zeros(size, "i4"), np.zeros(shape, "f4"))
        _trace(self.library.rtcIntersect16, self.handle, self._normal_moves, starts, ways, *hits)
        return hits


_INTERSECT = numba.typeof(ctypes.CFUNCTYPE(*_SIGNATURES["rtcIntersect16"])())
_RAYS = numba.types.Array(numba.float32, 3, "A", readonly=True)
_HITS = numba.float32[:, ::1], numba.int32[:, ::1], numba.int32[:, ::1], numba.float32[:, :, ::1]
# This spares a compilation for each way in which the rays are broadcast.
_TRACE = _INTERSECT, numba.intp, numba.float32[:, :, ::1], _RAYS, _RAYS, *_HITS


@numba.njit(_TRACE, cache=True, nogil=True, error_model="numpy")
def _trace(
    intersect: Any,
    scene: int,
    turns: NDArray[np.float32],
    origins: NDArray[np.float32],
    directions: NDArray[np.float32],
    distance: NDArray[np.float32],
    copy: NDArray[np.int32],
    face: NDArray[np.int32],
    normal: NDArray[np.float32],
) -> None:
    memory = np.zeros(25 * 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4  # a packet has to be aligned
    packet = memory[start : start + 24 * 16].reshape(24, 16)
    numbers = packet.view(np.int32)
    numbers[_MASK] = numbers[_VALID] = -1
    options = np.zeros(8, np.int32)
    options[0], options[1] = _COHERENT, -1
    height, width = distance.shape
    for top in range(0, height, 4):
        for left in range(0, width, 4):
            for lane in range(16):
                row, column = min(top + lane // 4, height - 1), min(left + lane % 4, width - 1)
                for axis in range(3):
                    packet[_ORIGIN + axis, lane] = origins[axis, row, column]
                    packet[_DIRECTION + axis, lane] = directions[axis, row, column]
                packet[_FAR, lane] = np.inf
                numbers[_GEOMETRY, lane] = numbers[_COPY, lane] = -1
            intersect(numbers[_VALID].ctypes.data, scene, packet.ctypes.data, options.ctypes.data)
            for lane in range(16):
                row, column = min(top + lane // 4, height - 1), min(left + lane % 4, width - 1)
                hit = copy[row, column] = numbers[_COPY, lane]
                if hit < 0:
                    continue
                distance[row, column], face[row, column] = packet[_FAR, lane], numbers[_FACE, lane]
                a, b, c = packet[_NORMAL, lane], packet[_NORMAL + 1, lane], packet[_NORMAL + 2, lane]
                x = turns[hit, 0, 0] * a + turns[hit, 0, 1] * b + turns[hit, 0, 2] * c
                y = turns[hit, 1, 0] * a + turns[hit, 1, 1] * b + turns[hit, 1, 2] * c
                z = turns[hit, 2, 0] * a + turns[hit, 2, 1] * b + turns[hit, 2, 2] * c
                along = x * packet[_DIRECTION, lane] + y * packet[_DIRECTION + 1, lane]
                along += z * packet[_DIRECTION + 2, lane]
                factor = np.float32(-1 if along > 0 else 1) / np.sqrt(
                    x * x + y * y + z * z + np.float32(1e-30)
                )
                normal[0, row, column], normal[1, row, column] = x * factor, y * factor
                normal[2, row, column] = z * factor
    options[2] = numbers[_VALID, 0]  # numba would otherwise free both while Embree still reads them
