"""Writes the kernels in CLBlast's shared library as complete files, joined as it joins them.

Usage: extract_clblast.py LIBRARY FOLDER
"""

import sys
from pathlib import Path

COMMON = b"#define PRECISION 32"
# Each file's parts, by a text that they hold. CLBlast repeats a part inside its longer strings.
FILES = {
    "xaxpy": [b"void Xaxpy("],
    "xswap": [b"void Xswap("],
    "xdot": [b"void Xdot("],
    "xamax": [b"void Xamax("],
    "xgemv": [b"void Xgemv("],
    "xger": [b"void Xger("],
    "xgemm": [b" InitAccRegisters() {", b"void Xgemm("],
    "xgemm_direct": [b"void XgemmDirectNN("],
    "copy_pad": [b"void CopyPadMatrix("],
    "transpose_fast": [b"void TransposeMatrixFast("],
    "transpose_pad": [b"void TransposePadMatrix("],
    "im2col": [b"void Xim2colKernelNormal("],
}


def shortest_with(text: bytes, strings: list[bytes]) -> bytes:
    holders = [string for string in strings if text in string]
    if not holders:
        sys.exit(f"no string in the library holds {text.decode()!r}")
    return min(holders, key=len)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    library, folder = map(Path, sys.argv[1:])
    strings = [string for string in library.read_bytes().split(b"\0") if b"\n//" in string]
    folder.mkdir(parents=True, exist_ok=True)
    for name, texts in FILES.items():
        parts = (shortest_with(text, strings) for text in [COMMON, *texts])
        (folder / f"{name}.cl").write_bytes(b"".join(parts))


if __name__ == "__main__":
    main()
