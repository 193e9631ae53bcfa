#pragma once

#ifdef CLSCHED_BUILDING_DLL
#define CLSCHED_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CLSCHED_API __attribute__((visibility("default")))
#else
#define CLSCHED_API
#endif
