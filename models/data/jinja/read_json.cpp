#include "models/data/jinja/read_json.h"

#include <limits>
#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "models/data/jinja/budget.h"

namespace graft::jinja {
namespace {

// Takes the parser's events. A tree of the library's would lose the digits of huge integers.
class ValueBuilder {
 public:
  explicit ValueBuilder(Origin origin) : origin_(origin) {}

  Value result;

  bool null() { return add(None{}); }
  bool boolean(bool truth) { return add(truth); }
  bool number_integer(int64_t integer) { return add(integer); }
  bool number_unsigned(uint64_t integer) {
    if (integer > std::numeric_limits<int64_t>::max()) return add_huge(std::to_string(integer));
    return add(static_cast<int64_t>(integer));
  }
  bool number_float(double number, const std::string& spelling) {
    const bool is_integer = spelling.find_first_not_of("-0123456789") == std::string::npos;
    return is_integer ? add_huge(spelling) : add(number);
  }
  bool string(const std::string& bytes) { return add(TracedText(bytes, origin_)); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }  // Text has none.

  bool start_array(size_t /*size*/) { return open(); }
  bool end_array() { return add(close().items); }
  bool start_object(size_t /*size*/) { return open(); }
  bool end_object() { return add(close().entries); }

  // A key that comes again keeps its place and takes the later value.
  bool key(const std::string& name) {
    Container& object = open_.back();
    const auto [place, is_new] = object.places.try_emplace(name, object.entries.size());
    if (is_new) object.entries.emplace_back(TracedText(name, origin_), Value());
    object.current = place->second;
    return true;
  }

  static bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& fault) {
    fail("is not JSON: ", json_fault(fault));
  }

 private:
  struct Container {
    Values items;
    Entries entries;
    std::map<std::string, size_t> places;
    size_t current = 0;
  };

  bool open() {
    if (std::ssize(open_) == deepest_nesting) fail("nests more than ", deepest_nesting, " levels deep");
    open_.emplace_back();
    return true;
  }

  Container close() {
    Container last = std::move(open_.back());
    open_.pop_back();
    return last;
  }

  bool add(Value value) {
    if (open_.empty()) {
      result = std::move(value);
    } else if (Container& last = open_.back(); last.entries.empty()) {
      last.items.push_back(std::move(value));
    } else {
      last.entries[last.current].second = std::move(value);
    }
    return true;
  }

  bool add_huge(const std::string& digits) { return add(HugeInteger{std::make_shared<std::string>(digits)}); }

  Origin origin_;
  std::vector<Container> open_;
};

}  // namespace

Value read_json(std::string_view json, std::string_view name, Origin origin) {
  ValueBuilder builder(origin);
  try {
    nlohmann::json::sax_parse(json, &builder);
  } catch (const Fault& fault) {
    throw file_error(name, fault.what());
  }
  return builder.result;
}

}  // namespace graft::jinja
