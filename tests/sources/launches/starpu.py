"""StarPU's examples. Its axpy and dot product need headers that the package lacks."""

import numpy as np

from .model import Launch, Package, integers, padded, reals

package = Package("starpu-examples", "usr/share/starpu/opencl/examples")
N = 16_000_057
GROUP = (256,)


@package.launch("basic_examples/vector_scal_opencl_kernel.cl", "vector_mult_opencl")
def scale() -> Launch:
    return padded((N,), GROUP, [N, reals(N), 3.14])


@package.launch("basic_examples/block_opencl_kernel.cl", "block")
def scale_block() -> Launch:
    nx, ny, nz = 300, 250, 200
    return Launch((nx * ny * nz,), None, [reals(nz, ny, nx), nx, ny, nz, nx, nx * ny, 1.5])


@package.launch("filters/fblock_opencl_kernel.cl", "fblock_opencl")
def fill_part_of_block() -> Launch:
    # The second of two parts along x, which the kernel finds by an offset in bytes.
    nx, ny, nz = 160, 210, 230
    block = integers(100, nz, ny, 2 * nx)
    return Launch((nx, ny, nz), None, [block, 4 * nx, nx, ny, nz, 2 * nx, 2 * nx * ny, 101])


@package.launch("matvecmult/matvecmult_kernel.cl", "matVecMult")
def matrix_by_vector() -> Launch:
    n, m = 3001, 5003
    return padded((m,), (64,), [reals(m, n), reals(n), n, m, reals(m), n])


@package.launch("interface/complex_kernels.cl", "complex_copy_opencl")
def copy_complex() -> Launch:
    n = N // 4
    return padded((n,), GROUP, [*(reals(n).astype(np.float64) for _ in range(4)), n])


@package.launch("perfmodels/opencl_memset_kernel.cl", "_memset_opencl")
def fill() -> Launch:
    return padded((N,), GROUP, [integers(40, N), N])


@package.launch("datawizard/interfaces/vector/vector_opencl_kernel.cl", "test_vector_opencl")
def check_and_flag() -> Launch:
    # One wrong element, so that the flag has one writer.
    vector = np.arange(N, dtype=np.int32)
    vector[2 * N // 3] = -1
    return padded((N,), GROUP, [vector, N, np.zeros(1, np.int32), 1])
