# shellcheck shell=bash
# Shared by the other scripts, which source it from the top of the tree.

missing=()

# need PACKAGE COMMAND...: the Debian or Ubuntu package is missing unless the command succeeds.
need() {
    "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

has_header() {
    echo "#if !__has_include(<$1>)
#error
#endif" | "${CXX:-c++}" -E -x c++ -
}

has_driver() {
    grep -qsi "${1:-.}" /etc/OpenCL/vendors/*.icd
}

need_library_dependencies() {
    need g++ command -v "${CXX:-c++}"
    need cmake command -v cmake
    need ninja-build command -v ninja
    need ocl-icd-opencl-dev has_header CL/cl.h
    need opencl-clhpp-headers has_header CL/opencl.hpp
    need libboost-dev has_header boost/asio.hpp
    need libfmt-dev has_header fmt/core.h
    need nlohmann-json3-dev has_header nlohmann/json.hpp
    need libcli11-dev has_header CLI/CLI.hpp
    need libpng-dev has_header png.h
    need clang-19 has_clang
}

has_clang() {
    compgen -c clang- | grep -qE '^clang-(1[5-9]|[2-9][0-9])$'
}

need_python() {
    need python3-venv python3 -c 'import ensurepip'
    need python3-dev python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
}

need_lint_tools() {
    need_library_dependencies
    need libgtest-dev has_header gtest/gtest.h
    need libvkfft-dev has_header vkFFT.h
    need libclblast-dev has_header clblast.h
    need libstarpu-dev pkg-config --exists starpu-1.3
    need clang-format-19 command -v clang-format-19
    need clang-tidy-22 command -v clang-tidy-22
    need shellcheck command -v shellcheck
    need_python
}

install_missing() {
    ((${#missing[@]} > 0)) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Install your system's equivalents of: ${missing[*]}" >&2
        exit 1
    fi
    echo "Installing ${missing[*]}"
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    missing=()
}

# configure FOLDER OPTION...: Ninja for a new folder, and whatever an existing one already uses.
configure() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$1" --log-level=WARNING "${@:2}"
}

# step COMMAND...: runs it, with a heading that says when.
step() {
    echo "=== $* (at $SECONDS s)"
    "$@"
}
