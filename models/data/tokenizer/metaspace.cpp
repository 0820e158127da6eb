#include "models/data/tokenizer/metaspace.h"

#include "models/data/tokenizer/utf8.h"

namespace graft::tokenization {

Metaspace::Metaspace(const JsonNode& step)
    : replacement(step["replacement"].as_string()), splits(step.flag("split", true)) {
  // Older files have `add_prefix_space` for the scheme, and repeat the replacement as `str_rep`.
  step.allow_only({"replacement", "prepend_scheme", "split", "add_prefix_space", "str_rep"});
  if (count_characters(replacement) != 1) throw step["replacement"].error("must be one character");
  if (const std::optional<JsonNode> scheme = step.find("prepend_scheme")) {
    const std::string_view name = scheme->as_string();
    if (name == "first") {
      prepend = Prepend::first;
    } else if (name == "never") {
      prepend = Prepend::never;
    } else if (name != "always") {
      throw scheme->unsupported("always, first and never");
    }
  }
  if (!step.flag("add_prefix_space", true)) prepend = Prepend::never;
}

}  // namespace graft::tokenization
