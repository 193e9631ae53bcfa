"""darktable rounds its ranges up, and names a work-group's size only for local memory."""

import numpy as np

from .model import Image, Launch, Local, Package, Value, floats, integers, padded, reals, rounded

package = Package("darktable", "usr/share/darktable/kernels")
W, H = 1501, 1003
BAYER = np.uint32(0x94949494)
# The bilateral grid, for a spatial sigma of 8 and a range sigma of 10.
GRID = (189, 126, 11)


def colour(width: int = W, height: int = H) -> Image:
    return Image(reals(height, width, 4))


def grey(width: int = W, height: int = H) -> Image:
    return Image(reals(height, width))


def lab() -> Image:
    return Image(reals(H, W, 4) * floats(100, 60, 60, 1))


def pixelwise(*values: Value, width: int = W, height: int = H) -> Launch:
    return Launch(rounded((width, height), (16, 16)), None, list(values))


@package.launch("basic.cl", "exposure")
def exposure() -> Launch:
    return pixelwise(colour(), colour(), W, H, 0.01, 1.7)


@package.launch("basic.cl", "rawprepare_1f")
def crop_raw() -> Launch:
    left, top = 12, 20
    raw = Image(integers(2**14, H + top, W + left, dtype=np.uint16))
    black, span = floats(510, 512, 511, 513), floats(15800, 15810, 15820, 15830)
    return pixelwise(raw, grey(), W, H, left, top, black, span, 0, 0)


@package.launch("basic.cl", "flip")
def quarter_turn() -> Launch:
    return pixelwise(colour(), colour(H, W), W, H, 5)


@package.launch("basic.cl", "clip_rotate_bilinear")
def rotate() -> Launch:
    cos, sin, zero, none = 0.96, 0.28, (0.0, 0.0), (0.0, 0.0, 0.0, 0.0)
    regions: list[Value] = [W, H, W, H, (0, 0), zero, 1.0, 1.0]
    turn: list[Value] = [0, (W / 2, H / 2), zero, (cos, sin, -sin, cos)]
    return pixelwise(colour(), colour(), *regions, *turn, none, zero, none, zero)


@package.launch("lut3d.cl", "lut3d_trilinear")
def colour_table() -> Launch:
    return pixelwise(colour(), colour(), W, H, reals(33, 33, 33, 3), 33)


@package.launch("sharpen.cl", "sharpen_hblur")
def blur_rows() -> Launch:
    radius, block = 5, 64
    values: list[Value] = [lab(), lab(), reals(2 * radius + 1), radius, W, H, block]
    return Launch(rounded((W, H), (block, 16)), (block, 1), [*values, Local(block + 2 * radius)])


@package.launch("sharpen.cl", "sharpen_mix")
def sharpen() -> Launch:
    return pixelwise(lab(), lab(), lab(), W, H, 0.5, 0.5)


@package.launch("atrous.cl", "eaw_decompose")
def wavelet() -> Launch:
    w, h = W // 2, H // 2
    taps = floats(1, 4, 6, 4, 1) / 16
    images = (colour(w, h) for _ in range(3))
    return pixelwise(*images, w, h, 2, 0.01, np.outer(taps, taps), width=w, height=h)


@package.launch("blurs.cl", "convolve")
def convolve() -> Launch:
    w, h = W // 2, H // 2
    return pixelwise(colour(w, h), grey(5, 5), colour(w, h), w, h, 2, width=w, height=h)


@package.launch("locallaplacian.cl", "gauss_reduce")
def pyramid_level() -> Launch:
    w, h = (W + 1) // 2, (H + 1) // 2
    return pixelwise(grey(), grey(w, h), w, h, width=w, height=h)


@package.launch("gaussian.cl", "gaussian_column_4c")
def recursive_blur() -> Launch:
    filter_ = (0.16, -0.02, 0.14, -0.07, -1.08, 0.29, 0.66, 0.33)
    bounds = (1.0, 1.0, 1.0, 1.0), (0.0, 0.0, 0.0, 0.0)
    values: list[Value] = [reals(H, W, 4), reals(H, W, 4), W, H, *filter_, *bounds]
    return Launch((*rounded((W,), (16,)), 1, 1), None, values)


@package.launch("gaussian.cl", "gaussian_transpose_4c")
def transpose() -> Launch:
    tile = Local(4 * 16 * 17)
    return padded((W, H), (16, 16), [reals(H, W, 4), reals(W, H, 4), W, H, 16, tile])


@package.launch("bilateral.cl", "splat")
def splat() -> Launch:
    grid = np.zeros(GRID[::-1], np.float32)
    values: list[Value] = [lab(), grid, W, H, *GRID, 8.0, 10.0, Local(64, np.int32), Local(8 * 64)]
    return Launch(rounded((W, H), (8, 8)), (8, 8), values, tolerance=1e-4)


@package.launch("bilateral.cl", "blur_line")
def blur_grid() -> Launch:
    x, y, z = 501, 303, 51
    return pixelwise(reals(z, y, x), reals(z, y, x), x * y, x, 1, z, y, x, width=z, height=y)


@package.launch("nlmeans.cl", "nlmeans_accu")
def accumulate_patches() -> Launch:
    return pixelwise(lab(), reals(H, W, 4), reals(H, W), W, H, (3, -2))


@package.launch("demosaic_ppg.cl", "ppg_demosaic_redblue")
def demosaic() -> Launch:
    return padded((W, H), (16, 16), [colour(), colour(), W, H, BAYER, Local(4 * 18 * 18)])


@package.launch("demosaic_rcd.cl", "rcd_step_1_1")
def directional_differences() -> Launch:
    w, h = 2 * W, H
    return pixelwise(reals(h, w), reals(h, w), reals(h, w), w, h, width=w, height=h)
