#include "models/data/jinja/printing.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <string>

#include "models/data/jinja/budget.h"
#include "models/data/jinja/operators.h"
#include "models/data/jinja/string_operations.h"

namespace graft::jinja {
namespace {

// The shortest digits that read back as the number: 1.0, 0.0001, 1e-05, 1e+16.
std::string float_text(double number) {
  if (std::isnan(number)) return "nan";
  if (std::isinf(number)) return number < 0 ? "-inf" : "inf";
  const double size = std::abs(number);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 32> digits{};
  std::string result(digits.data(),
                     std::to_chars(digits.data(), digits.data() + digits.size(), number, format).ptr);
  if (is_fixed && result.find('.') == std::string::npos) result += ".0";
  return result;
}

std::string hex_escape(char letter, int digits, int32_t code) {
  std::array<char, 16> escape{};
  std::snprintf(escape.data(), escape.size(), "\\%c%0*x", letter, digits, static_cast<unsigned>(code));
  return escape.data();
}

// `escape` gives what stands for a character, or nothing if it stays.
template <class Escape>
void append_escaped(const TracedText& plain, TracedText& out, const Escape& escape) {
  size_t copied = 0;
  for (size_t position = 0; position < plain.size();) {
    const Character character = character_at(plain.bytes(), position);
    if (const std::string replacement = escape(character.code); !replacement.empty()) {
      out.append(plain, copied, position);
      out.append(replacement, plain.origin_at(position));
      copied = position + character.size;
    }
    position += character.size;
  }
  out.append(plain, copied, plain.size());
}

// The escapes that Python and JSON share.
std::string common_escape(int32_t code, char quote) {
  if (code == quote || code == '\\') return {'\\', static_cast<char>(code)};
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  return code == '\t' ? "\\t" : "";
}

std::string python_escape(int32_t code, char quote) {
  if (std::string common = common_escape(code, quote); !common.empty()) return common;
  if (is_printable(code)) return "";
  if (code <= 0xFF) return hex_escape('x', 2, code);
  return code <= 0xFFFF ? hex_escape('u', 4, code) : hex_escape('U', 8, code);
}

std::string json_escape(int32_t code, bool ensure_ascii) {
  if (std::string common = common_escape(code, '"'); !common.empty()) return common;
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code >= ' ' && (code <= '~' || !ensure_ascii)) return "";
  if (code <= 0xFFFF) return hex_escape('u', 4, code);
  const int32_t beyond = code - 0x10000;  // As a pair of UTF-16 surrogates, with ten bits each.
  return hex_escape('u', 4, 0xD800 + (beyond >> 10)) + hex_escape('u', 4, 0xDC00 + (beyond & 0x3FF));
}

// Python's `repr`, which is how the items of a list are printed.
void print_as_item(const Value& value, TracedText& out) {
  if (value.is_undefined()) return out.append("Undefined");
  if (value.string() == nullptr) return print(value, out);
  const std::string& bytes = value.string()->bytes();
  const bool saves_escapes = bytes.find('\'') != std::string::npos && bytes.find('"') == std::string::npos;
  const std::string_view quote = saves_escapes ? "\"" : "'";
  out.append(quote);
  append_escaped(*value.string(), out, [&](int32_t code) { return python_escape(code, quote[0]); });
  out.append(quote);
}

void print_sequence(const Sequence& sequence, TracedText& out) {
  const bool is_tuple = sequence.kind == SequenceKind::tuple;
  out.append(is_tuple ? "(" : "[");
  for (const Value& item : sequence.items) {
    if (&item != sequence.items.data()) out.append(", ");
    print_as_item(item, out);
  }
  if (is_tuple && sequence.items.size() == 1) out.append(",");
  out.append(is_tuple ? ")" : "]");
}

void print_entries(const Entries& entries, TracedText& out) {
  out.append("{");
  for (const auto& entry : entries) {
    if (&entry != entries.data()) out.append(", ");
    print_as_item(entry.first, out);
    out.append(": ");
    print_as_item(entry.second, out);
  }
  out.append("}");
}

bool is_list_or_tuple(const Value& value) {
  return value.sequence() != nullptr && value.sequence()->kind != SequenceKind::generator;
}

class JsonWriter {
 public:
  JsonWriter(const JsonStyle& style, TracedText& out) : style_(style), out_(out) {}

  void write(const Value& value) {
    if (value.string() != nullptr) return write_string(*value.string());
    if (value.mapping() != nullptr) return write_object(value.as_entries());
    if (is_list_or_tuple(value))
      return write_all("[]", value.sequence()->items, [&](const Value& item) { write(item); });
    out_.append(scalar_text(value));
  }

 private:
  static std::string scalar_text(const Value& value) {
    if (value.is_none()) return "null";
    if (const bool* truth = value.get<bool>()) return *truth ? "true" : "false";
    if (const double* number = value.get<double>(); number != nullptr && !std::isfinite(*number))
      return std::isnan(*number) ? "NaN" : (*number < 0 ? "-Infinity" : "Infinity");
    if (!value.is_number() && value.get<HugeInteger>() == nullptr)
      fail("JSON cannot hold ", value.description());
    return printed(value).bytes();
  }

  void write_string(const TracedText& string) {
    out_.append("\"");
    append_escaped(string, out_, [&](int32_t code) { return json_escape(code, style_.ensure_ascii); });
    out_.append("\"");
  }

  void write_object(Entries entries) {
    const auto by_key = [](const auto& left, const auto& right) { return is_less(left.first, right.first); };
    if (style_.sort_keys) std::stable_sort(entries.begin(), entries.end(), by_key);
    write_all("{}", entries, [&](const auto& entry) {
      const Value& key = entry.first;
      write_string(key.string() != nullptr ? *key.string() : TracedText(scalar_text(key)));
      out_.append(style_.key_separator);
      write(entry.second);
    });
  }

  template <class Items, class WriteItem>
  void write_all(std::string_view brackets, const Items& items, const WriteItem& write_item) {
    if (items.empty()) return out_.append(brackets);
    out_.append(brackets.substr(0, 1));
    ++level_;
    for (const auto& item : items) {
      if (&item != items.data()) out_.append(style_.item_separator);
      start_line();
      write_item(item);
    }
    --level_;
    start_line();
    out_.append(brackets.substr(1));
  }

  void start_line() {
    if (!style_.indent) return;
    out_.append("\n");
    for (int level = 0; level < level_; ++level) out_.append(*style_.indent);
  }

  const JsonStyle& style_;
  TracedText& out_;
  int level_ = 0;
};

}  // namespace

void print(const Value& value, TracedText& out) {
  if (value.string() != nullptr) return out.append(*value.string());
  if (value.is_undefined()) return;
  if (value.is_none()) return out.append("None");
  if (const bool* truth = value.get<bool>()) return out.append(*truth ? "True" : "False");
  if (value.is_integer()) return out.append(std::to_string(value.as_integer()));
  if (value.is_number()) return out.append(float_text(value.as_number()));
  if (const HugeInteger* integer = value.get<HugeInteger>()) return out.append(*integer->digits);
  if (is_list_or_tuple(value)) return print_sequence(*value.sequence(), out);
  if (value.mapping() != nullptr) return print_entries(value.as_entries(), out);
  fail("cannot print ", value.description());
}

TracedText printed(const Value& value) {
  TracedText out;
  print(value, out);
  return out;
}

TracedText to_json(const Value& value, const JsonStyle& style) {
  TracedText out;
  JsonWriter(style, out).write(value);
  return out;
}

TracedText escaped_for_html(const TracedText& plain) {
  TracedText out;
  append_escaped(plain, out, [](int32_t code) -> std::string {
    if (code == '&') return "&amp;";
    if (code == '<') return "&lt;";
    if (code == '>') return "&gt;";
    return code == '"' || code == '\'' ? text("&#", code, ";") : "";
  });
  out.is_markup = true;
  return out;
}

}  // namespace graft::jinja
