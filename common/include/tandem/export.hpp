#pragma once

/* TANDEM_API marks the public interface. Everything else is hidden in a shared build.
 * TANDEM_HIDDEN marks the insides of a public class, which would otherwise be exported with it. */
#if !defined(_WIN32)
#define TANDEM_API __attribute__((visibility("default")))
#define TANDEM_HIDDEN __attribute__((visibility("hidden")))
#elif defined(TANDEM_BUILDING_DLL)
#define TANDEM_API __declspec(dllexport)
#define TANDEM_HIDDEN
#else
#define TANDEM_API
#define TANDEM_HIDDEN
#endif
