#pragma once

#include <tandem/tuning.hpp>

#include "runtime/enqueue.hpp"

namespace tandem::opencl {

/// The legal local sizes that a mode tries. An axis with one work-item is never given more.
std::vector<WorkSize> local_sizes(TuningMode mode, const WorkSize& global,
                                  const GroupLimits& limits, size_t preferred_multiple,
                                  bool dummy_work_items);

/// The batch size modifiers that a mode tries, beside 0.
std::vector<int> batch_size_modifiers(TuningMode mode);

/// How many variants a mode tries, from the best by estimate.
size_t variants_to_try(TuningMode mode);

}  // namespace tandem::opencl
