"""Vectors from and to flat arrays. Positions are never negative; `load` and `store` stop at an array's end."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from safeaug.image.kernels.compiling import intrinsic
from safeaug.image.kernels.vectors import INT, LANES, WIDE, Built, Vector, columns, convert, shuffle

FAST_LOOK_UP = "+avx512vbmi" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
"""Whether `look_up` takes a few instructions for a whole vector, and not a load for each lane."""


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, target: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), target.as_pointer())


def _copy_part(builder: Any, target: Any, source: Any, count: Any) -> None:
    """Copy `count` bytes, if that is above 0. The function stays out of line, so that its work stays out of loops."""
    byte = cgutils.voidptr_t
    kind = ir.FunctionType(ir.VoidType(), [byte, byte, count.type])
    function = cgutils.get_or_insert_function(builder.module, kind, "safeaug_copy_part")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        inner = ir.IRBuilder(function.append_basic_block())
        with inner.if_then(inner.icmp_signed(">", function.args[2], count.type(0))):
            cgutils.raw_memcpy(inner, function.args[0], function.args[1], function.args[2], 1)
        inner.ret_void()
    builder.call(function, [builder.bitcast(target, byte), builder.bitcast(source, byte), count])


def _spare(builder: Any, vector: Any) -> Any:
    with builder.goto_entry_block():  # Numba's `alloca_once` would also clear it, at every pass of a loop.
        return builder.alloca(vector)


def _span(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: Any) -> tuple[Any, Any, Any]:
    """The address of a vector at `array[at]`, whether it lies within the array, and the bytes from there to the end."""
    size = context.make_array(kind)(context, builder, array).nitems
    inside = builder.icmp_signed("<=", at, builder.sub(size, size.type(vector.count)))
    left = builder.mul(builder.sub(size, at), size.type(kind.dtype.bitwidth // 8))
    return _pointer(context, builder, kind, array, at, vector), inside, left


@intrinsic
def load(typing: Any, array: Any, at: Any, lanes: Any) -> Built:
    """`array[at : at + lanes]`, with zeros past the array's end."""
    new = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(new)
        address, inside, left = _span(context, builder, array, values[0], values[1], vector)
        spare = _spare(builder, vector)
        with builder.if_then(builder.not_(inside), likely=False):
            builder.store(vector(None), spare)
            _copy_part(builder, spare, address, left)
        return builder.load(builder.select(inside, address, spare), align=1)

    return new(array, types.intp, lanes), build


@intrinsic
def peek(typing: Any, array: Any, at: Any) -> Built:
    """`array[at : at + WIDE]`. Unchecked."""
    new = Vector(array.dtype, WIDE)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            _pointer(context, builder, array, values[0], values[1], context.get_value_type(new)), align=1
        )

    return new(array, types.intp), build


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Built:
    """Start to bring `array[at]` into the cache. It need not exist."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _pointer(context, builder, array, values[0], values[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(INT, (0, 3, 1))])  # To read, into the nearest cache, of data.
        return context.get_dummy_value()

    return types.none(array, types.intp), build


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Built:
    """Write from `array[at]` on, as far as the array goes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = convert(context, builder, values[2], vector, Vector(array.dtype, vector.lanes))
        address, inside, left = _span(context, builder, array, values[0], values[1], value.type)
        spare = _spare(builder, value.type)
        with builder.if_else(inside, likely=True) as (whole, part):
            with whole:
                builder.store(value, address, align=1)
            with part:
                builder.store(value, spare)
                _copy_part(builder, address, spare, left)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), build


@intrinsic
def gather(typing: Any, array: Any, places: Any, at: Any, count: Any) -> Built:
    """For each k below `count`, `array[places[at : at + LANES] + k]`. Unchecked; it reads 8 bytes at a time."""
    new = types.UniTuple(Vector(array.dtype, LANES), count.literal_value)
    per_word = min(64 // array.dtype.bitwidth, max(4, 1 << (new.count - 1).bit_length()))
    word = ir.IntType(per_word * array.dtype.bitwidth)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index, vectors = values[2].type, []
        for first in range(0, new.count, per_word):
            words = ir.VectorType(word, LANES)(ir.Undefined)
            for number in range(LANES):
                place = _pointer(context, builder, places, values[1], builder.add(values[2], index(number)), INT)
                start = builder.add(builder.zext(builder.load(place), index), index(first))
                found = builder.load(_pointer(context, builder, array, values[0], start, word), align=1)
                words = builder.insert_element(words, found, INT(number))
            table = builder.bitcast(words, context.get_value_type(Vector(array.dtype, per_word * LANES)))
            vectors += columns(builder, table, per_word)
        return context.make_tuple(builder, new, vectors[: new.count])

    return new(array, places, types.intp, count), build


@intrinsic
def look_up(typing: Any, tables: Any, at: Any, levels: Any) -> Built:
    """`tables[at + levels]`, for bytes. Unchecked."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, start, indices = values

        def read(offset: Any, target: Any) -> Any:
            return builder.load(_pointer(context, builder, tables, array, builder.add(start, offset), target), align=1)

        if FAST_LOOK_UP:  # One instruction searches half a table.
            indices = shuffle(builder, indices, (at % levels.lanes for at in range(WIDE)))
            kind, name = indices.type, "llvm.x86.avx512.vpermi2var.qi.512"
            permute = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
            parts = [read(start.type(offset), kind) for offset in range(0, 256, 64)]
            low, high = (builder.call(permute, [parts[half], indices, parts[half + 1]]) for half in (0, 2))
            found = builder.select(builder.icmp_signed("<", indices, kind(None)), high, low)
            return shuffle(builder, found, range(levels.lanes))
        found = indices
        for number in map(INT, range(levels.lanes)):
            level = builder.zext(builder.extract_element(indices, number), start.type)
            found = builder.insert_element(found, read(level, indices.type.element), number)
        return found

    return levels(tables, types.intp, levels), build
