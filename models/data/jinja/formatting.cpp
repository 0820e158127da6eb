#include "models/data/jinja/formatting.h"

#include <string_view>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "models/data/jinja/budget.h"
#include "models/data/jinja/printing.h"

namespace graft::jinja {
namespace {

const Value& value_to_format(const Values& values, size_t index) {
  if (index >= values.size()) fail("the format needs more than ", values.size(), " values");
  return values[index];
}

const Value& value_of_field(std::string_view field, const Arguments& arguments) {
  if (const auto index = parse_number<size_t>(field)) return value_to_format(arguments.positional, *index);
  spend(arguments.named.size());
  for (const auto& [name, value] : arguments.named) {
    if (name == field) return value;
  }
  fail("cannot fill the format's field ", in_quotes(field));
}

}  // namespace

TracedText format_percents(const TracedText& pattern, const Values& values) {
  const std::string_view bytes = pattern.bytes();
  TracedText out;
  size_t copied = 0;
  size_t used = 0;
  for (size_t mark = 0; (mark = bytes.find('%', copied)) != std::string_view::npos; copied = mark + 2) {
    spend(1);
    out.append(pattern, copied, mark);
    const std::string_view field = bytes.substr(mark, 2);
    if (field == "%%") {
      out.append(pattern, mark, mark + 1);
    } else if (field == "%s") {
      print(value_to_format(values, used++), out);
    } else if (field == "%d") {
      print(value_to_format(values, used++).as_integer(), out);
    } else {
      fail("the format ", in_quotes(field), " is not supported");
    }
  }
  if (used < values.size()) fail("the format takes ", used, " values, not ", values.size());
  out.append(pattern, copied, bytes.size());
  return out;
}

TracedText format_braces(const TracedText& pattern, const Arguments& arguments) {
  const std::string_view bytes = pattern.bytes();
  spend_on_bytes(bytes.size());
  TracedText out;
  size_t copied = 0;
  size_t used = 0;
  for (size_t mark = 0; (mark = bytes.find_first_of("{}", copied)) != std::string_view::npos;) {
    spend(1);
    out.append(pattern, copied, mark);
    const std::string_view rest = bytes.substr(mark);
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      out.append(pattern, mark, mark + 1);
      copied = mark + 2;
      continue;
    }
    const size_t close = rest.find('}');
    if (close == 0 || close == std::string_view::npos) fail("the format has a single '", rest[0], "'");
    const std::string_view field = rest.substr(1, close - 1);
    print(field.empty() ? value_to_format(arguments.positional, used++) : value_of_field(field, arguments),
          out);
    copied = mark + close + 1;
  }
  out.append(pattern, copied, bytes.size());
  return out;
}

}  // namespace graft::jinja
