"""Every pairing of a Python or NumPy type with a parameter's type, for values and for arrays."""

import math
from typing import Any

import numpy as np
import pytest

import clsched
from clsched import Scheduler, errc, in_, inout, out

# `keep_T` stores its value. `last_T` gives the last number of its second element.
TYPED = clsched.Program("""
    typedef struct { int id; float weight; } Cell;
    typedef struct { float weight; int id; } Swapped;
    typedef struct { short tag; float weight; } Padded;
    typedef struct { float x, y, z; } Point;
    #define BOTH(T, last) \\
        kernel void keep_##T(T value, global T* y) { *y = value; } \\
        kernel void last_##T(global const T* x, global float* y) { *y = x[1] last; }
    BOTH(char, ) BOTH(uchar, ) BOTH(short, ) BOTH(ushort, ) BOTH(int, ) BOTH(uint, )
    BOTH(long, ) BOTH(ulong, ) BOTH(float, )
    BOTH(uchar4, .w) BOTH(int2, .y) BOTH(float2, .y) BOTH(float3, .z) BOTH(float4, .w)
    BOTH(Cell, .weight) BOTH(Swapped, .id) BOTH(Padded, .weight) BOTH(Point, .z)
    kernel void last_half(global const half* x, global float* y) { *y = vload_half(1, x); }
""")
NUMBERS: dict[str, Any] = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
    "float": np.float32,
}
VECTORS = ["uchar4", "int2", "float2", "float3", "float4"]
POINTEES = [*NUMBERS, "half", *VECTORS, "Cell", "Swapped", "Padded", "Point"]

CELL = np.dtype([("id", "i4"), ("weight", "f4")])
PADDED = np.dtype([("tag", "i2"), ("weight", "f4")], align=True)
PACKED = np.dtype([("tag", "i2"), ("weight", "f4")])
POINT = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4")])


def is_taken(scheduler: Scheduler, name: str, *arguments: Any) -> bool:
    """False if the call or the job is refused, which must name the argument."""
    try:
        scheduler.submit(1, TYPED.kernel(name)(*arguments), devices=0).wait()
    except clsched.Error as error:
        if error.code != errc.invalid_argument or "argument 1" not in str(error):
            raise
        return False
    return True


def kept(scheduler: Scheduler, parameter: str, value: Any, dtype: Any) -> Any:
    """What arrives, seen as `dtype`."""
    room = bytearray(16)
    if not is_taken(scheduler, f"keep_{parameter}", value, inout(room)):
        return None
    return np.frombuffer(room, dtype, 1)[0].tolist()


def converted(exact: float, dtype: Any) -> float | None:
    """The number as that type holds it, or None. Reals round, and integers do not."""
    if np.dtype(dtype).kind == "f":
        in_range = math.isinf(exact) or abs(exact) <= float(np.finfo(dtype).max)
        return float(dtype(float(exact))) if in_range else None
    fits = np.iinfo(dtype).min <= exact <= np.iinfo(dtype).max
    return int(exact) if fits and exact == int(exact) else None


def edges() -> list[Any]:
    powers = (0, 7, 8, 15, 16, 31, 32, 53, 63, 64)
    whole = [sign * (2**p + step) for p in powers for step in (-1, 0, 1) for sign in (1, -1)]
    reals = [*map(float, whole), 0.5, -0.1, 3e38, 4e38, 1e-50, math.inf]
    scalars = [
        dtype(edge)
        for dtype in (*NUMBERS.values(), np.float16, np.float64)
        for edge in (reals if np.dtype(dtype).kind == "f" else whole)
        if converted(edge, dtype) is not None
    ]
    return [True, np.True_, *(n for n in whole if -(2**63) <= n < 2**64), *reals, *scalars]


@pytest.mark.parametrize("parameter", NUMBERS)
def test_a_number_arrives_if_its_parameter_can_hold_it(
    scheduler: Scheduler, parameter: str
) -> None:
    dtype = NUMBERS[parameter]
    for edge in edges():
        exact = edge.item() if isinstance(edge, np.generic) else edge
        assert kept(scheduler, parameter, edge, dtype) == converted(exact, dtype), repr(edge)


@pytest.mark.parametrize(
    ("parameter", "value", "dtype", "expected"),
    [
        ("float3", (1, 2.5, np.int8(3)), "3f4", [1, 2.5, 3]),
        ("float3", np.array((1, 2, 3), POINT)[()], "3f4", [1, 2, 3]),
        ("Point", (1, 2, 3), "3f4", [1, 2, 3]),
        ("float2", 1 + 2j, "2f4", [1, 2]),
        ("float2", np.complex64(1 + 2j), "2f4", [1, 2]),
        ("float2", np.complex128(1 + 2j), "2f4", [1, 2]),
        ("float2", np.array([1, 2], "f4").tobytes(), "2f4", [1, 2]),
        ("int2", (-1, 2.0), "2i4", [-1, 2]),
        ("uchar4", (0, 1, 2, 255), "4u1", [0, 1, 2, 255]),
        ("Cell", (7, 0.5), CELL, (7, 0.5)),
        ("Cell", np.array((7, 0.5), CELL), CELL, (7, 0.5)),
        ("Padded", np.array((7, 0.5), PADDED)[()], PADDED, (7, 0.5)),
        ("int", np.array(7, ">i4"), "i4", 7),
        ("float", np.longdouble(0.5), "f4", 0.5),
    ],
)
def test_a_vector_or_a_struct_arrives_number_by_number(
    scheduler: Scheduler, parameter: str, value: Any, dtype: Any, expected: Any
) -> None:
    assert kept(scheduler, parameter, value, dtype) == expected


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("float3", 1.0),
        ("float3", (1, 2)),
        ("float4", (1, 2, 3)),
        ("float", 1 + 2j),
        ("int", math.nan),
        ("int2", (0.5, 2)),
        ("uchar4", (0, 0, 0, 256)),
        ("long", np.array((7, 0.5), CELL)),
        ("ulong", 2**64),
        ("Cell", 7),
        ("Cell", bytes(7)),
        ("Swapped", np.array((7, 0.5), CELL)),
        ("Padded", np.array((7, 0.5), CELL)),
        ("Padded", np.array((7, 0.5), PACKED)),
        ("Cell", np.array((7, 0.5), PADDED)),
    ],
)
def test_a_value_that_would_change_is_refused(
    scheduler: Scheduler, parameter: str, value: Any
) -> None:
    assert kept(scheduler, parameter, value, "u1") is None


def from_one(dtype: Any, *row: int) -> Any:
    return np.arange(1, 49).astype(dtype).reshape(-1, *row)


FLOATS = {"float": 2, "float2": 4, "float4": 8}


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (from_one("i2"), {"short": 2, "ushort": 2}),
        (from_one("i4"), {"int": 2, "uint": 2, "int2": 4, "uchar4": 0}),
        (from_one("i4", 4), {"int": 2, "uint": 2, "int2": 4}),
        (from_one("u4"), {"int": 2, "uint": 2, "int2": 4, "uchar4": 0}),
        (from_one("i8"), {"long": 2, "ulong": 2}),
        (from_one("f2"), {"half": 2}),
        (from_one("f4"), {**FLOATS, "float3": 7, "Point": 6}),
        (from_one("f4", 3), {**FLOATS, "Point": 6}),
        (from_one("f4", 4), {**FLOATS, "float3": 7, "Point": 6}),
        (from_one("f8"), {}),
        (from_one("f4").view("c8"), FLOATS),
        (from_one("f8").view("c16"), {}),
        (np.array([(1, 2), (3, 4)], CELL), {"Cell": 4}),
        (np.array([(1, 2), (3, 4)], PADDED), {"Padded": 4}),
        (np.array([(1, 2), (3, 4)], PACKED), {}),
        (from_one("f4").view(POINT), {"float": 2, "Point": 6}),
    ],
)
def test_an_array_is_taken_only_as_the_numbers_that_it_holds(
    scheduler: Scheduler, x: Any, expected: dict[str, float]
) -> None:
    y = np.zeros(1, np.float32)
    # A record may be read as bytes, whose values depend on its padding.
    pointees = [p for p in POINTEES if not (x.dtype.names and "char" in p)]
    taken = (p for p in pointees if is_taken(scheduler, f"last_{p}", in_(x), out(y)))
    assert {pointee: y.item() for pointee in taken} == expected


@pytest.mark.parametrize("pointee", POINTEES)
def test_bytes_are_taken_as_anything(scheduler: Scheduler, pointee: str) -> None:
    y = np.ones(1, np.float32)
    assert is_taken(scheduler, f"last_{pointee}", in_(bytes(48)), out(y))
    assert y.item() == 0
