"""Short vectors of numbers for Numba, which LLVM maps to the SIMD registers of whatever processor it runs on.

Left to itself, LLVM vectorises only long, plain loops, and an image's rows are neither. Operators work lane by lane,
between vectors or with a scalar: in float32 if either side is a float, in uint16 if that is the widest vector's type,
and else in int32. `>>` shifts in zeros.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from safeaug.image.kernels.compiling import intrinsic

LANES = 16
WIDE = 64
PIXELS = 48
"""The elements of `LANES` RGB pixels. They travel in a `WIDE` vector, since LLVM is slow with other lengths."""

INT = ir.IntType(32)
Built = tuple[Any, Callable[..., Any]]
"""What an intrinsic returns for its arguments' types: a signature, and a function that emits the instructions."""


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def shuffle(builder: Any, first: Any, order: Iterable[int], second: Any = None) -> Any:
    lanes = list(order)
    return builder.shuffle_vector(first, second or first, ir.VectorType(INT, len(lanes))(lanes))


def convert(context: Any, builder: Any, value: Any, old: Any, new: Vector) -> Any:
    """A vector, or a scalar in every lane, as the type `new`."""
    target = context.get_value_type(new)
    if not isinstance(old, Vector):
        single = builder.insert_element(target(ir.Undefined), context.cast(builder, value, old, new.dtype), INT(0))
        return shuffle(builder, single, [0] * new.lanes)
    if old == new:
        return value
    wider = new.dtype.bitwidth > old.dtype.bitwidth
    if isinstance(old.dtype, types.Float):
        change = (builder.fpext if wider else builder.fptrunc) if new.dtype in types.real_domain else builder.fptosi
    elif isinstance(new.dtype, types.Float):
        change = builder.sitofp if old.dtype.signed else builder.uitofp
    else:
        change = builder.zext if wider else builder.trunc
    return change(value, target)


def _common(*operands: Any) -> Vector | None:
    vectors = [operand for operand in operands if isinstance(operand, Vector)]
    if not vectors:
        return None
    kinds, lanes = {getattr(operand, "dtype", operand) for operand in operands}, vectors[0].lanes
    if kinds & types.real_domain:
        return Vector(types.float32, lanes)
    widths = {vector.dtype for vector in vectors} - {types.uint8, types.boolean}
    return Vector(types.uint16 if widths == {types.uint16} else types.int32, lanes)


def _operator(function: Any, on_integers: Any, on_floats: Any = None, result: Any = None) -> None:
    def typer(left: Any, right: Any) -> Vector | None:
        common = _common(left, right)
        return common and Vector(result or common.dtype, common.lanes)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common: Any = _common(*signature.args)
        operands = (convert(context, builder, *pair, common) for pair in zip(values, signature.args, strict=True))
        return (on_floats if common.dtype == types.float32 else on_integers)(builder, *operands)

    type_callable(function)(lambda context: typer)
    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *pair)(build)


def _fused(instruction: Any) -> Any:
    return lambda builder, left, right: instruction(builder, left, right, flags=("contract",))


def _comparison(function: Any, sign: str) -> None:
    def on_integers(builder: Any, left: Any, right: Any) -> Any:
        return (builder.icmp_signed if left.type.element == INT else builder.icmp_unsigned)(sign, left, right)

    _operator(function, on_integers, lambda builder, *pair: builder.fcmp_ordered(sign, *pair), types.boolean)


_operator(operator.add, ir.IRBuilder.add, _fused(ir.IRBuilder.fadd))
_operator(operator.iadd, ir.IRBuilder.add, _fused(ir.IRBuilder.fadd))
_operator(operator.sub, ir.IRBuilder.sub, _fused(ir.IRBuilder.fsub))
_operator(operator.mul, ir.IRBuilder.mul, _fused(ir.IRBuilder.fmul))
_operator(operator.truediv, None, ir.IRBuilder.fdiv)
_operator(operator.and_, ir.IRBuilder.and_)
_operator(operator.xor, ir.IRBuilder.xor)
_operator(operator.lshift, ir.IRBuilder.shl)
_operator(operator.rshift, ir.IRBuilder.lshr)
_comparison(operator.lt, "<")
_comparison(operator.gt, ">")
_comparison(operator.eq, "==")


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Built:
    common: Any = _common(mask, chosen, other)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = convert(context, builder, values[1], chosen, common)
        return builder.select(values[0], first, convert(context, builder, values[2], other, common))

    return common(mask, chosen, other), build


@intrinsic
def cast(typing: Any, vector: Any, kind: Any) -> Built:
    """Floats round towards zero."""
    new = Vector(kind.dtype, vector.lanes)
    return new(vector, kind), lambda context, builder, _, values: convert(context, builder, values[0], vector, new)


@intrinsic
def view(typing: Any, vector: Any, kind: Any) -> Built:
    """The same bits as another type of the same width."""
    new = Vector(kind.dtype, vector.lanes)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(new))

    return new(vector, kind), build


@intrinsic
def weigh(typing: Any, vector: Any, weight: Any) -> Built:
    """The product. For uint16 the weight is out of 65,536, which processors have an instruction for."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        weights = convert(context, builder, values[1], weight, vector)
        if vector.dtype != types.uint16:
            return builder.fmul(values[0], weights, flags=("contract",))
        double = ir.VectorType(INT, vector.lanes)
        product = builder.mul(builder.zext(values[0], double), builder.zext(weights, double))
        return builder.trunc(builder.lshr(product, double([16] * vector.lanes)), weights.type)

    return vector(vector, weight), build


@intrinsic
def lane(typing: Any, vector: Any, number: Any) -> Built:
    return vector.dtype(vector, types.intp), lambda context, builder, _, values: builder.extract_element(*values)


@intrinsic
def ramp(typing: Any, lanes: Any) -> Built:
    """0, 1, 2 and so on."""
    new = Vector(types.int32, lanes.literal_value)
    return new(lanes), lambda context, *_: context.get_value_type(new)(list(range(new.lanes)))


@intrinsic
def mirror(typing: Any, vector: Any, pixels: Any, channels: Any) -> Built:
    """So many of the first pixels, in reverse order."""
    count, size = pixels.literal_value, channels.literal_value
    order = [(count - 1 - at // size) % count * size + at % size for at in range(vector.lanes)]
    return vector(vector, pixels, channels), lambda context, builder, _, values: shuffle(builder, values[0], order)


def columns(builder: Any, table: Any, count: int) -> list[Any]:
    return [shuffle(builder, table, range(column, count * LANES, count)) for column in range(count)]


@intrinsic
def separate(typing: Any, pixels: Any) -> Built:
    """The red, green and blue of the first `LANES` pixels."""
    new = types.UniTuple(Vector(pixels.dtype, LANES), 3)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, new, columns(builder, values[0], 3))

    return new(pixels), build


@intrinsic
def interleave(typing: Any, red: Any, green: Any, blue: Any) -> Built:
    """`LANES` pixels from three vectors or three scalars. They start over to fill a `WIDE` vector."""
    part = red if isinstance(red, Vector) else Vector(types.unliteral(red), LANES)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [convert(context, builder, *pair, part) for pair in zip(values, signature.args, strict=True)]
        first, second = (shuffle(builder, one, range(2 * LANES), parts[1]) for one in parts[::2])
        return shuffle(builder, first, (at // 3 % LANES + at % 3 * LANES for at in range(WIDE)), second)

    return Vector(part.dtype, WIDE)(red, green, blue), build
