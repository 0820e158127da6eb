#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "framework/base/element_type.h"
#include "framework/base/text.h"

namespace graft::ir {

enum class NodeId : int32_t { none = -1 };

using Extents = std::vector<int64_t>;

int64_t product(const Extents& extents);

/// Where a node came from. It is for people: no pass lets it change a result.
struct Origin {
  std::string name;  ///< The user's name for it, if any.
  std::string role;  ///< What it is to `from`: a suffix (".grad"), an operator ("relu"), or the same ("").
  NodeId from = NodeId::none;  ///< The node that it was derived from.
  Where where;
};

enum class Storage : uint8_t {
  temporary,   ///< Undefined until it is written, and dies with the run. It may never reach memory.
  output,      ///< A temporary that is read after the run.
  input,       ///< The caller's memory, read only.
  constant,    ///< The graph's memory, read only.
  persistent,  ///< The graph's memory: parameters, their gradients and state.
  derived,     ///< Follows from frozen weights alone, so the graph may keep it from run to run.
  argument,    ///< A function's parameter: stands for whatever node the call passes.
  function,    ///< No data: the name of a function, or a parameter that takes one.
};

/// How many consumers a tensor has in this routine. The forward roots (tensor/detail/roots.h) say it, and it
/// decides the fuser's candidates (schedule/embed.cpp). A gradient stands as its value does.
enum class Standing : uint8_t {
  root,      ///< None.
  embedded,  ///< One, which it is computed with.
  shared,    ///< Several.
};

/// An array, or anything else that code refers to by name. Run-time symbols are i32 nodes of one element.
struct Node {
  Origin origin;
  Extents dims;
  ElementType type = ElementType::f32;
  Storage storage = Storage::temporary;
  Standing standing = Standing::root;
  /// A parameter that is frozen, and that this routine does not write.
  bool is_frozen_weight = false;
  /// A gradient, or a temporary that a pass derived from one.
  bool is_gradient = false;

  int64_t elements() const { return product(dims); }
  int64_t bytes() const { return elements() * size_of(type); }
};

/// One value for each node, addressed by its id.
template <class Value>
class PerNode {
 public:
  PerNode() = default;
  explicit PerNode(size_t count, const Value& value = {}) : values_(count, value) {}

  decltype(auto) operator[](NodeId id) { return values_[static_cast<size_t>(id)]; }
  decltype(auto) operator[](NodeId id) const { return values_[static_cast<size_t>(id)]; }

  NodeId add(Value value) {
    values_.push_back(std::move(value));
    return static_cast<NodeId>(values_.size() - 1);
  }
  size_t size() const { return values_.size(); }
  std::vector<NodeId> ids() const {
    std::vector<NodeId> ids(size());
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<NodeId>(i);
    return ids;
  }

 private:
  std::vector<Value> values_;
};

using Nodes = PerNode<Node>;

/// Adds a temporary that a pass derives from another node.
NodeId add_temporary(Nodes& nodes, NodeId from, std::string role, Extents dims);

/// The node's name, propagated along its origin's links: "fc1.weight.grad", "relu(fc1)".
std::string name_of(const Nodes& nodes, NodeId id);

/// "fc1.weight.grad (mlp.cpp:14)"
std::string describe(const Nodes& nodes, NodeId id);

}  // namespace graft::ir
