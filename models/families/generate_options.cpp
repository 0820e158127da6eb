#include "models/families/generate_options.h"

#include <algorithm>

#include "optim/option_checks.h"

namespace graft::detail {

void check_options(const GenerateOptions& options) {
  const OptionChecks checks("generate");
  checks.at_least("tokens", options.tokens, 0)
      .at_least("temperature", options.temperature, 0)
      .at_least("top_k", options.top_k, 0)
      .at_least("top_p", options.top_p, 0)
      .at_least("repetition_penalty", options.repetition_penalty, 0)
      .at_least("slide", options.slide, 1)
      .at_least("batch", options.batch, 1);
  if (options.top_p > 1) checks.fail(text("top_p must be at most 1, not ", options.top_p));
  if (options.repetition_penalty == 0) checks.fail("repetition_penalty must be above 0; 1 is no penalty");
}

bool is_finished(std::span<const int32_t> drawn, const GenerateOptions& options) {
  if (std::ssize(drawn) == options.tokens) return true;
  return !drawn.empty() && std::ranges::count(options.end_marks, drawn.back()) > 0;
}

}  // namespace graft::detail
