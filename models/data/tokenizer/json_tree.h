#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/text.h"

// tokenizer.json as a tree that is quick to build, even with a million values, and whose errors say where
// they are: "model.merges[12]: must be a string".

namespace graft::tokenization {

class JsonTree;

/// A value in a tree, which must outlive it. Reading it as what it is not throws.
class JsonNode {
 public:
  enum class Kind : uint8_t { null, boolean, number, string, list, object };

  JsonNode(const JsonTree& tree, uint32_t index) : tree_(&tree), index_(index) {}

  bool is(Kind kind) const;
  bool as_bool() const;
  double as_number() const;
  int32_t as_count() const;  ///< A whole number that is not negative.
  std::string_view as_string() const;

  /// The values of a list, or the members of an object.
  std::vector<JsonNode> items() const;
  std::vector<JsonNode> members() const;
  /// The two values of a list that must have two.
  std::pair<JsonNode, JsonNode> as_pair() const;
  /// A member's name.
  std::string_view key() const;

  /// A member that is null counts as absent.
  std::optional<JsonNode> find(std::string_view key) const;
  JsonNode operator[](std::string_view key) const;
  bool flag(std::string_view key, bool if_absent) const;

  /// Refuses any other member by name, but for "type".
  void allow_only(std::initializer_list<std::string_view> keys) const;

  /// The error for a string that is none of those that Graft knows.
  Error unsupported(std::string_view known) const;

  /// "model.merges[12]"
  std::string path() const;

  template <class... Parts>
  Error error(const Parts&... cause) const {
    return Error(text(path(), ": ", cause...));
  }

 private:
  void require(Kind kind, std::string_view description) const;
  std::vector<JsonNode> children() const;

  const JsonTree* tree_;
  uint32_t index_;
};

class JsonTree {
 public:
  /// Throws unless the text is JSON.
  explicit JsonTree(std::string_view json);

  /// Throws if the text is too large to be read.
  static void check_size(std::string_view json);

  JsonNode root() const { return {*this, 0}; }

 private:
  friend class JsonNode;
  class Builder;

  /// A part of `strings_`.
  struct Span {
    uint32_t start = 0;
    uint32_t size = 0;
  };

  /// Values are stored in the file's order, so those inside a value follow it.
  struct Value {
    JsonNode::Kind kind = JsonNode::Kind::null;
    uint32_t end = 0;  ///< The index after the last value inside this one.
    Span key;
    Span string;
    double number = 0;  ///< Also a boolean's 0 or 1.
  };

  std::string_view view(Span span) const { return std::string_view(strings_).substr(span.start, span.size); }

  std::vector<Value> values_;
  std::string strings_;
};

/// A component and, if its type is "Sequence", the components in its member `list` instead, at any depth.
std::vector<JsonNode> steps_of(const std::optional<JsonNode>& component, std::string_view list);

}  // namespace graft::tokenization
