#pragma once

#include <cstdint>

#include "framework/cpu/attention/strip_code.h"
#include "framework/runtime/stage.h"

namespace graft::cpu::attention {

/// One strip of queries, and what its thread knows around it.
struct Strip {
  /// Of its first query, with the part as one more coordinate.
  const int64_t* point = nullptr;
  /// Of the strip that the thread runs next, to fetch its operands early. It may be null.
  const int64_t* next_point = nullptr;
  bool is_first_of_task = false;
  /// The other keys are hidden from it.
  runtime::Slice visible;
  /// For each view, where its keys were last found to be moderate.
  const float** moderate_keys = nullptr;
};

void run_strip(const StripCode& code, const Strip& strip, const runtime::StageContext& context);

}  // namespace graft::cpu::attention
