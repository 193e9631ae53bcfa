#pragma once

// The headers that applications include skip their contents after this error, so that it is the
// only one.
#if __cplusplus >= 202002L || (defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#define CLSCHED_HAS_CXX20
#else
#error "clsched needs C++20; compile with -std=c++20 or later"
#endif
