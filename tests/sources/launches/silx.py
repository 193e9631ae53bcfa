"""silx's image processing, tomography and SIFT."""

import numpy as np

from .model import Image, Launch, Local, Package, Value, floats, integers, padded, reals, rounded

package = Package("silx", "silx/resources/opencl")
W, H = 2531, 1801
GROUP = (32, 4)
REFLECT, WRAP = 0, 2


@package.launch("convolution.cl", "convol_1D_Y", USED_CONV_MODE=WRAP)
def convolve_columns() -> Launch:
    return Launch((W, H), None, [reals(H, W), reals(H, W), reals(9), 9, W, H, 1])


@package.launch("convolution.cl", "convol_2D_XY", USED_CONV_MODE=REFLECT)
def convolve_plane() -> Launch:
    return Launch((W, H), None, [reals(H, W), reals(H, W), reals(5, 5), 5, 5, W, H, 1])


@package.launch("convolution.cl", "convol_3D_XYZ")
def convolve_volume() -> Launch:
    size = (110, 90, 101)
    volumes = reals(*size[::-1]), reals(*size[::-1])
    return Launch(size, None, [*volumes, reals(3, 3, 3), 3, 3, 3, *size])


@package.launch("convolution_textures.cl", "convol_2D_XY_tex", IMAGE_DIMS=2, FILTER_DIMS=2)
def convolve_texture() -> Launch:
    w, h = 640, 481
    return Launch(
        (w, h), None, [Image(reals(h, w)), reals(h, w), Image(reals(3, 3)), 3, 3, w, h, 1]
    )


@package.launch("linalg.cl", "kern_gradient2D")
def gradient() -> Launch:
    return Launch((W, H), None, [reals(H, W), reals(H, W, 2), W, H])


@package.launch("array_utils.cl", "cpy2d")
def copy_rectangle() -> Launch:
    size = (W - 100, H - 60)
    return Launch(size, None, [reals(H, 4096), reals(H, W), 4096, W, (256, 7), (50, 30), size])


@package.launch("medfilt.cl", "medfilt2d")
def median() -> Launch:
    # A work-group for each column, which it walks down.
    w, h, group = 301, 200, 8
    return Launch((group, w), (group, 1), [reals(h, w), reals(h, w), Local(8 * group), 2, 2, h, w])


@package.launch("sparse.cl", "densify_csr", IMAGE_WIDTH=W, DTYPE="float", IDX_DTYPE="int")
def densify() -> Launch:
    used = reals(H, W) < reals(H, 1) / 2
    columns = np.nonzero(used)[1].astype(np.int32)
    offsets = np.concatenate([[0], np.cumsum(used.sum(axis=1))]).astype(np.int32)
    return Launch((32, H), (32, 1), [reals(columns.size), columns, offsets, reals(H, W), H])


@package.launch("image/histogram.cl", "histogram")
def histogram() -> Launch:
    # The last work-group to end adds up what the others wrote.
    n, bins, groups = 2 * W * H, 255, 16
    values: list[Value] = [reals(n), n, 0.0, 1.0, 0, integers(9, bins), reals(bins + 1), bins]
    values += [integers(9, groups, bins), np.zeros(1, np.int32), Local(bins, np.int32)]
    return Launch((groups * 64,), (64,), values)


@package.launch("image/max_min.cl", "max_min_reduction_stage1")
def extremes() -> Launch:
    n = W * H
    return Launch((64 * 64,), (64,), [reals(n), reals(64, 2), n, Local(2 * 64)])


@package.launch("backproj.cl", "backproj_cpu_kernel", DONT_USE_TEXTURES=1)
def backproject() -> Launch:
    projections, bins = 60, 301
    side, axis = rounded((bins,), (32,))[0], (bins - 1) / 2
    angles = np.linspace(0, np.pi, projections, endpoint=False, dtype=np.float32)
    values: list[Value] = [projections, bins, axis, reals(side, side), reals(projections, bins)]
    values += [0.0, 0.0, np.cos(angles), np.sin(angles), np.full_like(angles, axis), Local(3 * 256)]
    return Launch((side // 2, side // 2), (16, 16), values)


@package.launch("sift/preprocess.cl", "rgb_to_float")
def to_grey() -> Launch:
    return padded((W, H), GROUP, [integers(256, H, W, 3, dtype=np.uint8), reals(H, W), W, H])


@package.launch("sift/preprocess.cl", "bin")
def bin_pixels() -> Launch:
    # The sides are odd, so the last bins are filled by mirroring.
    w, h = (W + 1) // 2, (H + 1) // 2
    return padded((w, h), GROUP, [reals(H, W), reals(h, w), 2, 2, W, H, w, h])


@package.launch("sift/algebra.cl", "combine")
def difference_of_gaussians() -> Launch:
    return padded((W, H), GROUP, [reals(H, W), -1.0, reals(H, W), 1.0, reals(5, H, W), 2, W, H])


@package.launch("sift/algebra.cl", "compact")
def compact() -> Launch:
    n, start = 1_000_003, 1000
    point = np.dtype([(name, np.float32) for name in ("col", "row", "scale", "angle")], align=True)
    points = (reals(4 * n) - 0.5).view(point)
    values: list[Value] = [points, np.zeros(n, point), np.array([start], np.int32), start, n]
    return Launch(rounded((n,), (64,)), (64,), values, unordered=1)


@package.launch("sift/transform.cl", "transform")
def warp() -> Launch:
    # The kernel reads a row beyond the last before it discards the value.
    values: list[Value] = [reals(H + 2, W), reals(H, W), floats(0.96, 0.28, -0.28, 0.96)]
    return padded((W, H), GROUP, [*values, floats(-150, 200), W, H, W, H, 0.0, 1])
