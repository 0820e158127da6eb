#include "models/data/tokenizer/json_tree.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "framework/io/file_error.h"
#include "framework/io/json.h"

namespace graft::tokenization {
namespace {

// The largest published files have about 35 MB and two million values, five deep.
constexpr size_t largest_json = size_t{128} << 20;
constexpr size_t most_json_values = size_t{1} << 24;
constexpr size_t deepest_json = 32;
constexpr size_t most_steps = 32;

// The `tokenizers` package divides a decimal's digits by a power of ten, which often misses the nearest
// double by one bit. That bit decides between Unigram spellings that would otherwise tie, so do the same.
double as_the_package_reads(std::string_view spelling, double nearest) {
  constexpr size_t most_digits = 19;  // What a 64-bit integer is sure to hold.
  const size_t point = spelling.find('.');
  const bool is_plain =
      point != std::string_view::npos && spelling.find_first_of("eE") == std::string_view::npos;
  uint64_t digits = 0;
  size_t count = 0;
  double divisor = 1;
  for (size_t at = 0; at < spelling.size(); ++at) {
    if (spelling[at] < '0' || spelling[at] > '9') continue;
    digits = digits * 10 + (spelling[at] - '0');
    ++count;
    if (at > point) divisor *= 10;
  }
  if (!is_plain || count > most_digits) return nearest;
  return std::copysign(static_cast<double>(digits) / divisor, nearest);
}

}  // namespace

/// Takes the parser's events, whose names are its own.
class JsonTree::Builder {
 public:
  using Kind = JsonNode::Kind;

  explicit Builder(JsonTree& tree) : tree_(tree) {}

  bool null() { return add({}); }
  bool boolean(bool value) { return add({.kind = Kind::boolean, .number = value ? 1.0 : 0.0}); }
  bool number_integer(int64_t value) { return add_number(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) { return add_number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& spelling) {
    return add_number(as_the_package_reads(spelling, value));
  }
  bool string(const std::string& value) { return add({.kind = Kind::string, .string = store(value)}); }
  bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }  // Not in JSON text.
  bool key(const std::string& name) {
    key_ = store(name);
    return true;
  }
  bool start_object(size_t /*size*/) { return open(Kind::object); }
  bool end_object() { return close(); }
  bool start_array(size_t /*size*/) { return open(Kind::list); }
  bool end_array() { return close(); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& fault) {
    throw Error(text("is not JSON: ", json_fault(fault)));
  }

 private:
  Span store(const std::string& characters) {
    const auto start = static_cast<uint32_t>(tree_.strings_.size());
    tree_.strings_ += characters;
    return {.start = start, .size = static_cast<uint32_t>(characters.size())};
  }

  bool add(Value value) {
    if (tree_.values_.size() == most_json_values)
      throw Error(text("has more than ", most_json_values, " values"));
    value.key = std::exchange(key_, {});
    value.end = static_cast<uint32_t>(tree_.values_.size() + 1);
    tree_.values_.push_back(value);
    return true;
  }

  bool add_number(double number) { return add({.kind = Kind::number, .number = number}); }

  bool open(Kind kind) {
    if (open_.size() == deepest_json) throw Error(text("is nested more than ", deepest_json, " deep"));
    open_.push_back(tree_.values_.size());
    return add({.kind = kind});
  }

  bool close() {
    tree_.values_[open_.back()].end = static_cast<uint32_t>(tree_.values_.size());
    open_.pop_back();
    return true;
  }

  JsonTree& tree_;
  std::vector<size_t> open_;
  Span key_;
};

void JsonTree::check_size(std::string_view json) {
  if (json.size() > largest_json) throw Error(text("is larger than ", largest_json >> 20, " MiB"));
}

JsonTree::JsonTree(std::string_view json) {
  check_size(json);
  Builder builder(*this);
  nlohmann::json::sax_parse(json.data(), json.data() + json.size(), &builder);
}

bool JsonNode::is(Kind kind) const { return tree_->values_[index_].kind == kind; }

void JsonNode::require(Kind kind, std::string_view description) const {
  if (!is(kind)) throw error("must be ", description);
}

bool JsonNode::as_bool() const {
  require(Kind::boolean, "true or false");
  return tree_->values_[index_].number != 0;
}

double JsonNode::as_number() const {
  require(Kind::number, "a number");
  return tree_->values_[index_].number;
}

int32_t JsonNode::as_count() const {
  constexpr int32_t largest = std::numeric_limits<int32_t>::max();
  const double number = as_number();
  if (number < 0 || number > largest || number != std::floor(number))
    throw error("must be a whole number from 0 to ", largest);
  return static_cast<int32_t>(number);
}

std::string_view JsonNode::as_string() const {
  require(Kind::string, "a string");
  return tree_->view(tree_->values_[index_].string);
}

std::vector<JsonNode> JsonNode::children() const {
  const auto& values = tree_->values_;
  std::vector<JsonNode> nodes;
  for (uint32_t child = index_ + 1; child < values[index_].end; child = values[child].end)
    nodes.emplace_back(*tree_, child);
  return nodes;
}

std::vector<JsonNode> JsonNode::items() const {
  require(Kind::list, "a list");
  return children();
}

std::vector<JsonNode> JsonNode::members() const {
  require(Kind::object, "an object");
  return children();
}

std::pair<JsonNode, JsonNode> JsonNode::as_pair() const {
  constexpr uint32_t size_with_the_list = 3;
  const auto& values = tree_->values_;
  const bool is_pair = is(Kind::list) && values[index_].end == index_ + size_with_the_list &&
                       values[index_ + 1].end == index_ + 2;
  if (!is_pair) throw error("must be a list of two values");
  return {{*tree_, index_ + 1}, {*tree_, index_ + 2}};
}

std::string_view JsonNode::key() const { return tree_->view(tree_->values_[index_].key); }

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  for (const JsonNode& member : members()) {
    if (member.key() == key && !member.is(Kind::null)) return member;
  }
  return std::nullopt;
}

JsonNode JsonNode::operator[](std::string_view key) const {
  const std::optional<JsonNode> member = find(key);
  if (!member) throw error("lacks ", in_quotes(key));
  return *member;
}

bool JsonNode::flag(std::string_view key, bool if_absent) const {
  const std::optional<JsonNode> member = find(key);
  return member ? member->as_bool() : if_absent;
}

void JsonNode::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const JsonNode& member : members()) {
    const bool is_known = member.key() == "type" || std::ranges::find(keys, member.key()) != keys.end();
    if (!is_known && !member.is(Kind::null))
      throw error("the option ", in_quotes(member.key()), " is not supported");
  }
}

Error JsonNode::unsupported(std::string_view known) const {
  return error(in_quotes(as_string()), " is not supported; Graft has ", known);
}

std::string JsonNode::path() const {
  if (index_ == 0) return "the top level";
  std::string steps;
  for (JsonNode outer = tree_->root(); outer.index_ != index_;) {
    const std::vector<JsonNode> inside = outer.children();
    const auto inner = std::ranges::upper_bound(inside, index_, {}, &JsonNode::index_) - 1;
    const auto is_in_a_name = [](char letter) { return letter == '_' || (letter >= 'A' && letter <= 'z'); };
    if (outer.is(Kind::list)) {
      steps += text('[', inner - inside.begin(), ']');
    } else if (std::ranges::all_of(inner->key(), is_in_a_name)) {
      steps += text(steps.empty() ? "" : ".", inner->key());
    } else {
      steps += text('[', in_quotes(inner->key()), ']');
    }
    outer = *inner;
  }
  return steps;
}

std::vector<JsonNode> steps_of(const std::optional<JsonNode>& component, std::string_view list) {
  if (!component) return {};
  if ((*component)["type"].as_string() != "Sequence") return {*component};
  component->allow_only({list});
  std::vector<JsonNode> steps;
  for (const JsonNode& item : (*component)[list].items()) {
    for (const JsonNode& step : steps_of(item, list)) steps.push_back(step);
    if (steps.size() > most_steps) throw component->error("has more than ", most_steps, " steps");
  }
  return steps;
}

}  // namespace graft::tokenization
