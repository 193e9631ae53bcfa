"""pyFAI sums a detector's pixels in rings. Its sizes are macros, and its flags are chars."""

import numpy as np

from .model import Array, Launch, Local, Package, Value, integers, padded, reals

package = Package("pyFAI", "pyFAI/resources/openCL")
W, H = 981, 1043
PIXELS = W * H
# A larger detector's pixels, for a kernel that does little with each.
FRAME = 4148 * 4362
BINS = 1000
# No ring has more pixels.
LONGEST = 2400
NO, YES = np.int8(0), np.int8(1)
SIZES = {"NIMAGE": PIXELS, "NBINS": BINS, "WORKGROUP_SIZE": 64}


def radii() -> Array:
    """Each pixel's distance from the beam, in bins."""
    y, x = np.mgrid[:H, :W]
    distance = np.hypot(x - 400.3, y - 560.7).ravel()
    return np.asarray(distance * (BINS - 0.5) / distance.max(), np.float32)


def rings() -> tuple[Array, Array, Array]:
    """The coefficients, the pixels and the rows' offsets of a CSR matrix."""
    bins = radii().astype(np.int32)
    offsets = np.concatenate([[0], np.cumsum(np.bincount(bins, minlength=BINS))])
    return reals(PIXELS), np.argsort(bins, kind="stable").astype(np.int32), offsets.astype(np.int32)


def table() -> Array:
    """The same matrix with rows of one length."""
    coefficients, pixels, offsets = rings()
    lut = np.zeros((BINS, LONGEST), np.dtype([("idx", np.int32), ("coef", np.float32)], align=True))
    used = np.arange(LONGEST) < np.diff(offsets)[:, None]
    lut["idx"][used], lut["coef"][used] = pixels, coefficients
    return lut


def per_bin(count: int) -> list[Value]:
    return [reals(BINS) for _ in range(count)]


@package.launch("preprocess.cl", "u16_to_float", NIMAGE=FRAME)
def convert() -> Launch:
    return padded((FRAME,), (64,), [integers(2**16, FRAME, dtype=np.uint16), reals(FRAME)])


@package.launch("preprocess.cl", "corrections4a", **SIZES)
def correct() -> Launch:
    # The image is passed as bytes, with a code for its type. Unused corrections have arrays too.
    image = integers(2**16, PIXELS, dtype=np.uint16).view(np.uint8)
    values: list[Value] = [image, np.int8(2), YES, reals(PIXELS)]
    for is_used in (YES, NO, YES, YES, YES, NO):
        values += [is_used, reals(PIXELS) + 0.5]
    values += [YES, (reals(PIXELS) < 0.05).astype(np.int8), YES, -1.0, 0.5, 1.0, NO]
    return padded((PIXELS,), (64,), [*values, reals(PIXELS, 4)])


@package.launch("ocl_azim_CSR.cl", "csr_integrate", **SIZES)
def csr_by_groups() -> Launch:
    values: list[Value] = [reals(PIXELS), *rings(), BINS, NO, 0.0, 1, *per_bin(3), Local(4 * 64)]
    return Launch((BINS * 64,), (64,), values)


@package.launch("ocl_azim_CSR.cl", "csr_integrate_single", **SIZES)
def csr_by_items() -> Launch:
    return padded((BINS,), (32,), [reals(PIXELS), *rings(), BINS, NO, 0.0, 1, *per_bin(3)])


@package.launch("ocl_azim_CSR.cl", "csr_integrate4", **SIZES)
def csr_with_errors() -> Launch:
    # With no splitting of pixels, the coefficients are a null pointer.
    _, pixels, offsets = rings()
    values: list[Value] = [reals(PIXELS, 4), None, pixels, offsets, BINS, 0.0, YES, reals(BINS, 8)]
    return Launch((BINS * 64,), (64,), [*values, *per_bin(3), Local(8 * 64)])


@package.launch("ocl_azim_LUT.cl", "lut_integrate", **SIZES, NLUT=LONGEST, ON_CPU=1)
def lut_by_rows() -> Launch:
    return padded((BINS,), (32,), [reals(PIXELS), table(), NO, 0.0, 1, *per_bin(3)])


@package.launch("ocl_azim_LUT.cl", "lut_integrate4", **SIZES, NLUT=LONGEST, ON_CPU=0)
def lut_by_columns() -> Launch:
    lut = table().T.copy()
    return padded((BINS,), (32,), [reals(PIXELS, 4), lut, 0.0, reals(BINS, 8), *per_bin(3)])


@package.launch("ocl_histo.cl", "histogram_1d_preproc", **SIZES)
def histogram() -> Launch:
    # Small whole weights have the same sum in any order.
    weights = integers(16, PIXELS, 4, dtype=np.float32)
    sums = (np.zeros((BINS, 2), np.float32) for _ in range(4))
    values: list[Value] = [radii(), reals(PIXELS), weights, *sums, np.zeros(BINS, np.uint32)]
    return padded((PIXELS,), (64,), [*values, PIXELS, BINS, 0.0, float(BINS), YES, 0.1, 0.9])


@package.launch("bitonic.cl", "bsort_horizontal", **SIZES)
def sort_rows() -> Launch:
    return Launch((BINS, 64), (1, 64), [reals(BINS, 512), Local(8 * 64)])


@package.launch("bitonic.cl", "bsort_vertical", **SIZES)
def sort_columns() -> Launch:
    return Launch((64, BINS), (64, 1), [reals(512, BINS), Local(8 * 64)])
