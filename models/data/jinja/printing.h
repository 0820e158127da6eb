#pragma once

#include <optional>

#include "models/data/jinja/traced_text.h"
#include "models/data/jinja/value.h"

// Values as text, spelt as Python spells them. Escapes keep the origin of the character that they stand for.

namespace graft::jinja {

/// Python's `str`, which is what {{ value }} writes.
void print(const Value& value, TracedText& out);
TracedText printed(const Value& value);

/// The options of Python's `json.dumps`.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<TracedText> indent;
  TracedText item_separator{", "};
  TracedText key_separator{": "};
};

TracedText to_json(const Value& value, const JsonStyle& style = {});

TracedText escaped_for_html(const TracedText& plain);

}  // namespace graft::jinja
