"""CLBlast's matrices are by columns. Its tuning parameters are macros, with defaults."""

import numpy as np

from .model import Launch, Package, Value, integers, padded, reals, rounded

package = Package("CLBlast", "")
N = 10_000_019
# The first stage of a reduction has twice as many work-groups as the second has items.
GROUPS = 128
TILE = (8, 8)


def vector(n: int, offset: int = 0, step: int = 1) -> list[Value]:
    return [reals(offset + n * step), offset, step]


def matrix(rows: int, columns: int) -> list[Value]:
    return [reals(columns, rows), 0, rows]


@package.launch("xaxpy.cl", "Xaxpy", WPT=4)
def strided_axpy() -> Launch:
    n = N // 2
    size = rounded((n,), (4 * 64,))[0] // 4
    return Launch((size,), (64,), [n, 1.5, *vector(n, 3, 2), *vector(n, 5)])


@package.launch("xaxpy.cl", "XaxpyFastest", VW=4)
def aligned_axpy() -> Launch:
    n = 3 * 2**22
    return Launch((n // 4,), (64,), [n, 1.5, reals(n), reals(n)])


@package.launch("xswap.cl", "Xswap")
def swap() -> Launch:
    return padded((N,), (64,), [N, *vector(N), *vector(N)])


@package.launch("xdot.cl", "Xdot")
def dot() -> Launch:
    return Launch((GROUPS * 64,), (64,), [N, *vector(N), *vector(N), reals(GROUPS), 0])


@package.launch("xamax.cl", "Xamax")
def largest() -> Launch:
    places = integers(9, GROUPS, dtype=np.uint32)
    return Launch((GROUPS * 64,), (64,), [N, *vector(N), reals(GROUPS), places])


def gemv(m: int, n: int, is_rotated: bool) -> Launch:
    a = matrix(n, m) if is_rotated else matrix(m, n)
    values: list[Value] = [m, n, 1.5, 0.5, int(is_rotated), *a, *vector(n), *vector(m)]
    return padded((m,), (64,), [*values, 0, 0, 0, 0])


@package.launch("xgemv.cl", "Xgemv")
def odd_gemv() -> Launch:
    return gemv(4001, 3001, is_rotated=False)


@package.launch("xgemv.cl", "XgemvFastRot", WPT3=8, VW3=4)
def rotated_gemv() -> Launch:
    return gemv(4096, 3072, is_rotated=True)


@package.launch("xger.cl", "Xger")
def outer_product() -> Launch:
    m, n = 3001, 2503
    return padded((m, n), TILE, [m, n, 1.5, *vector(m), *vector(n), *matrix(m, n), 0])


@package.launch("xgemm.cl", "Xgemm", MWG=32, NWG=32, KWG=16, VWM=4, VWN=2, SA=1, SB=1)
def tiled_gemm() -> Launch:
    m, n, k = 640, 768, 256
    values: list[Value] = [m, n, k, 1.5, 0.5, reals(k, m), reals(k, n), reals(n, m), 0, 0]
    return Launch((m * 8 // 32, n * 8 // 32), TILE, values)


@package.launch("xgemm_direct.cl", "XgemmDirectTN", WGD=16)
def odd_gemm() -> Launch:
    m, n, k = 701, 603, 203
    values: list[Value] = [m, n, k, 1.5, 0.5, *matrix(k, m), *matrix(n, k), *matrix(m, n), 0, 0, 0]
    return Launch(tuple(side * 8 // 16 for side in rounded((m, n), (16, 16))), TILE, values)


@package.launch("copy_pad.cl", "CopyPadMatrix")
def pad() -> Launch:
    m, n, wide, high = 3001, 2503, 3072, 2560
    source: list[Value] = [m, n, m, 0, reals(n, m)]
    return padded((wide, high), TILE, [*source, wide, high, wide, 0, reals(high, wide), 1.0, 0])


@package.launch("transpose_fast.cl", "TransposeMatrixFast", TRA_WPT=2, TRA_SHUFFLE=1)
def diagonal_transpose() -> Launch:
    n = 2816
    return Launch((n // 2, n // 2), TILE, [n, reals(n, n), reals(n, n), 1.0])


@package.launch("transpose_pad.cl", "TransposePadMatrix")
def transpose_and_pad() -> Launch:
    m, n, wide, high = 3001, 2503, 2560, 3072
    source: list[Value] = [m, n, m, 0, reals(n, m)]
    return padded((wide, high), TILE, [*source, wide, high, wide, 0, reals(high, wide), 1.0, 0])


@package.launch("im2col.cl", "Xim2colKernelNormal")
def image_to_columns() -> Launch:
    h, w, channels = 227, 227, 12
    values: list[Value] = [h, w, channels, h, w, 3, 3, 1, 1, 1, 1, 1, 1]
    values += [reals(channels, h, w), 0, reals(channels, 9, h, w), 0]
    return padded((w, h * channels), TILE, values)
