#pragma once

/// Marks the public interface. Everything else is hidden in a shared build.
#define TANDEM_API __attribute__((visibility("default")))

/// Marks the insides of a public class, which would otherwise be exported with it.
#define TANDEM_HIDDEN __attribute__((visibility("hidden")))
