"""Draws each image's steps and asks their ops for parameters, in one compiled loop."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import overload, register_jitable

from safeaug.core import keys
from safeaug.core.plan import NOTHING, draw_step
from safeaug.image import ops
from safeaug.image.kernels.compiling import entry, intrinsic, kernel
from safeaug.image.primitives import PARAMETERS

Array = np.ndarray

NUMBERS = {name: number for number, name in enumerate(ops.OPS)}
_SIGNED = np.array([op.kind == "signed" for op in ops.OPS.values()])
_EMITS = [kernel(op.emit) for op in ops.OPS.values()]

for _shared in (keys.mix, draw_step, ops.centred):
    register_jitable(forceinline=True)(_shared)
_uniform = kernel(keys.uniform)


@overload(keys.uniform)
def _unsigned(key, counter):  # type: ignore[no-untyped-def]
    """Python's integers are masked to 64 bits; Numba's must be unsigned to give the same numbers."""
    return lambda key, counter: _uniform(np.uint64(key), np.uint64(counter))


@intrinsic
def _emit(typing: Any, number: Any, *arguments: Any) -> Any:
    """Call op `number`, and pad its primitive and parameters with zeros. Numba cannot index a list of functions."""
    emitted = types.UniTuple(types.float32, 1 + PARAMETERS)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zeros, given = context.get_constant_null(emitted), cgutils.unpack_tuple(builder, values[1])
        result, end = cgutils.alloca_once_value(builder, zeros), builder.append_basic_block()
        switch = builder.switch(values[0], end)
        for case, emit in enumerate(_EMITS):
            switch.add_case(case, block := builder.append_basic_block())
            builder.position_at_end(block)
            function = typing.resolve_value_type(emit)
            call = function.get_call_type(typing, arguments, {})
            returned, padded = context.get_function(function, call)(builder, given), zeros
            for at, kind in enumerate(call.return_type):
                value = builder.extract_value(returned, at)
                value = context.cast(builder, value, getattr(kind, "dtype", kind), types.float32)
                padded = builder.insert_value(padded, value, at)
            builder.store(padded, result)
            builder.branch(end)
        builder.position_at_end(end)
        return builder.load(result)

    return emitted(number, types.StarArgTuple(arguments)), build


def _plan(
    positions: Array, steps: Array, numbers: Array, key: int, examples: Array, height: int, width: int,
    primitives: Array, parameters: Array,
) -> None:  # fmt: skip
    """Fill in the zeroed `primitives` and `parameters`. `numbers` are the `NUMBERS` of the sampler's ops."""
    for n, example in enumerate(examples):
        for position in range(len(positions)):
            op, magnitude, slot = draw_step(positions, steps, key, example, position)
            if op == NOTHING:
                continue
            if _SIGNED[numbers[op]]:
                magnitude = np.copysign(magnitude, keys.uniform(key, slot) - 0.5)
            u = (
                keys.uniform(key, slot + 1),
                keys.uniform(key, slot + 2),
                keys.uniform(key, slot + 3),
                keys.uniform(key, slot + 4),
                keys.uniform(key, slot + 5),
            )
            emitted = _emit(numbers[op], magnitude, u, height, width)
            primitives[n, position] = emitted[0]
            for at in range(PARAMETERS):
                parameters[n, position, at] = emitted[1 + at]


_INT = types.int64
_SAMPLER = _INT[:, ::1], types.float64[:, ::1], _INT[::1]
plan = entry(
    _plan,
    (*_SAMPLER, _INT, _INT[::1], _INT, _INT, types.uint8[:, ::1], types.float32[:, :, ::1]),
    *("core/keys.py", "core/plan.py", "image/ops.py", "image/primitives.py", "image/kernels/compiling.py"),
)
