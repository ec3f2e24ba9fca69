"""Reads feature maps at points in and around boxes. This is the probe's innermost loop.

A *tap* is one such point on one map. The taps of a box, blended from the four nearest cells and
laid end to end, are the input of a small network.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from boxsift.vision.settings import CHANNELS, STRIDES

STEPS_PER_UNIT = 12  # of the 8-bit values, whose spread is about one unit
LANES = 16  # channels are read in blocks of this many
_PLACE_FEATURES = 16  # where the box is and its shape, padded to a block

Tap = tuple[int, int, float, float]  # level, channels, and x and y in box sizes from the centre


def grid(stride: int, channels: int, points: int = 1, reach: float = 0) -> list[Tap]:
    """Taps in a square of `points` a side, to `reach` box sizes either side of the centre."""
    level = STRIDES.index(stride)
    if channels % LANES or channels > CHANNELS[level]:
        raise ValueError(f"cannot read {channels} channels at stride {stride}")
    steps = np.linspace(-reach, reach, points).tolist()
    return [(level, channels, x, y) for y in steps for x in steps]


class Taps:
    def __init__(self, *grids: list[Tap], margin: float = 0) -> None:
        """`margin`, in cells, widens each box, so that the taps of a tiny one still differ."""
        taps = [tap for each in grids for tap in each]
        self.table, self.margin = np.array(taps, np.float32), np.float32(margin)
        self.width = sum(tap[1] for tap in taps) + _PLACE_FEATURES


class FeatureMaps:
    """The maps of many images, by row. They stay where they are: usually in a mapped file."""

    def __init__(self, levels: Mapping[int, Sequence[Tensor]], sizes_wh: NDArray[Any]) -> None:
        self.sizes_wh = sizes_wh.astype(np.float32)
        self._levels = levels  # keeps the memory alive
        self._layout = np.zeros((len(sizes_wh), len(STRIDES), 4), np.int64)
        for row, maps in levels.items():
            for level, (cells, channels) in enumerate(zip(maps, CHANNELS, strict=True)):
                height, width, depth = cells.shape
                is_plain = cells.dtype == torch.int8 and cells.is_contiguous() and cells.is_cpu
                if not is_plain or depth != channels or min(height, width) < 2:
                    raise ValueError(f"image {row} has a map of the wrong kind: {cells.shape}")
                self._layout[row, level] = cells.data_ptr(), height, width, depth

    def read(
        self, images: NDArray[np.int32], xyxy: NDArray[np.float32], taps: Taps, dtype: torch.dtype
    ) -> Tensor:
        """A row for each box, in bfloat16 or float32, then zeros up to a multiple of 64 rows.

        PyTorch compiles a kernel for each number of rows that it meets.
        """
        shape = (len(images) + -len(images) % 64, taps.width)
        bits = np.empty(shape, np.int16 if dtype == torch.bfloat16 else np.int32)
        _read(self._layout, self.sizes_wh, images, xyxy, taps.table, taps.margin, bits)
        return torch.from_numpy(bits).view(dtype)


@intrinsic
def _blend(
    _context: Any, out: Any, at: Any, cell: Any, across: Any, down: Any, weights: Any
) -> Any:
    """`out[at : at + LANES]` = the weighted sum of four cells' channels, as float bits.

    Written as vector code, because the compiler does not vectorise so short a loop by itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, at, cell, across, down, weights = arguments
        small, whole, real = (
            ir.VectorType(kind, LANES) for kind in (ir.IntType(8), ir.IntType(32), ir.FloatType())
        )
        below = builder.add(cell, down)
        corners = (cell, builder.add(cell, across), below, builder.add(below, across))
        total = None
        for index, address in enumerate(corners):
            values = builder.load(builder.inttoptr(address, small.as_pointer()), align=1)
            weight = builder.insert_element(
                real(None), builder.extract_value(weights, index), ir.IntType(32)(0)
            )
            weight = builder.shuffle_vector(weight, weight, whole(None))
            term = builder.fmul(builder.sitofp(values, real), weight, flags=["contract"])
            total = term if total is None else builder.fadd(total, term, flags=["contract"])
        bits = builder.bitcast(total, whole)
        if out.dtype.bitwidth == 16:  # bfloat16 is the upper half of float32
            rounded = builder.add(bits, whole([0x8000] * LANES))
            bits = builder.lshr(rounded, whole([16] * LANES))
            bits = builder.trunc(bits, ir.VectorType(ir.IntType(16), LANES))
        data = context.make_array(signature.args[0])(context, builder, array).data
        target = builder.bitcast(builder.gep(data, [at]), bits.type.as_pointer())
        builder.store(bits, target, align=1)

    address = types.int64
    return types.void(out, address, address, address, address, weights), generate


@intrinsic
def _prefetch(_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(
            function, [builder.inttoptr(arguments[0], pointer), number(0), number(3), number(1)]
        )

    return types.void(types.int64), generate


@njit(cache=True, nogil=True, error_model="numpy")
def _read(
    layout: Any, sizes_wh: Any, images: Any, xyxy: Any, taps: Any, margin: Any, out: Any
) -> None:
    """Finds and prefetches each box's cells two boxes before it blends them, to hide the wait."""
    for image in images:
        if not 0 <= image < len(layout) or layout[image, 0, 0] == 0:
            raise ValueError("an image has no feature maps")
    out[len(images) :] = 0
    f = np.float32
    half, one, unit = f(0.5), f(1), f(1 / STEPS_PER_UNIT)
    levels, channels = taps[:, 0].astype(np.uint64), taps[:, 1].astype(np.int64)
    per_pixel = one / (STRIDES[0] << levels.astype(np.int64)).astype(np.float32)
    cells, shares = np.empty((4, len(taps), 3), np.int64), np.empty((4, len(taps), 2), np.float32)
    place = np.zeros(_PLACE_FEATURES, np.float32)
    place_bits, first = place.view(np.int32), out.shape[1] - _PLACE_FEATURES
    for box in range(len(images) + 2):
        if box < len(images):
            image, slot = images[box], box & 3
            width, height = xyxy[box, 2] - xyxy[box, 0], xyxy[box, 3] - xyxy[box, 1]
            centre_x, centre_y = xyxy[box, 0] + half * width, xyxy[box, 1] + half * height
            for tap in range(len(taps)):
                level, across, down = levels[tap], taps[tap, 2], taps[tap, 3]
                rows, columns = layout[image, level, 1], layout[image, level, 2]
                depth = layout[image, level, 3]
                # Cell i of a strided convolution is centred on pixel i * stride.
                x = (centre_x + across * width - half) * per_pixel[tap] + across * margin
                y = (centre_y + down * height - half) * per_pixel[tap] + down * margin
                x = min(x, f(columns - 1)) if x > 0 else f(0)  # which also turns NaN into 0
                y = min(y, f(rows - 1)) if y > 0 else f(0)
                column, row = min(int(x), columns - 2), min(int(y), rows - 2)
                cell = layout[image, level, 0] + (row * columns + column) * depth
                cells[slot, tap, 0], cells[slot, tap, 1] = cell, depth
                cells[slot, tap, 2] = columns * depth
                shares[slot, tap, 0], shares[slot, tap, 1] = x - f(column), y - f(row)
                for address in (cell, cell + columns * depth):
                    _prefetch(address)  # type: ignore[call-arg]
                    _prefetch(address + depth + channels[tap] - 1)
            log_width, log_height = np.log(max(width, one)), np.log(max(height, one))
            place[0] = 8 * (centre_x / sizes_wh[image, 0] - half)
            place[1] = 8 * (centre_y / sizes_wh[image, 1] - half)
            place[2], place[3] = 3 * (log_width - 3), 3 * (log_height - 3)
            place[4], place[5] = 5 * (log_width - log_height), 1
            for index in range(_PLACE_FEATURES):
                out[box, np.uint64(first + index)] = place_bits[index] >> (32 - 8 * out.itemsize)
        if box >= 2:
            at, slot = (box - 2) * out.shape[1], (box - 2) & 3
            for tap in range(len(taps)):
                right, lower = shares[slot, tap, 0], shares[slot, tap, 1] * unit
                left, upper = one - right, unit - lower
                weights = (left * upper, right * upper, left * lower, right * lower)
                cell, depth, pitch = cells[slot, tap, 0], cells[slot, tap, 1], cells[slot, tap, 2]
                for block in range(channels[tap] // LANES):
                    _blend(out, at, cell + block * LANES, depth, pitch, weights)  # type: ignore[call-arg]
                    at += LANES
