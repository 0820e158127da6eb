#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "framework/shape/size.h"

/// Translates assignment code to ONNX. models/export/onnx.cpp lists the steps.
namespace graft::to_onnx {

/// With ONNX's own codes.
enum class Type : uint8_t { f32 = 1, i64 = 7, boolean = 9, f16 = 10, f64 = 11, bf16 = 16 };

struct Value {
  std::string name;
  Type type = Type::f32;
  Sizes sizes;
  size_t depth = 0;                       ///< How many loops it is made in.
  std::shared_ptr<const Value> reshapes;  ///< What it is another view of, if anything.
};
using Values = std::vector<Value>;

using Integers = std::vector<int64_t>;
using Attributes = std::map<std::string, std::variant<int64_t, float, std::string, Integers>>;

struct Body;

struct Node {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::shared_ptr<Body> body;  ///< Of a Loop.
};

struct Body {
  Values inputs;
  Values outputs;
  std::vector<Node> nodes;
};

struct Initializer {
  Value value;
  std::variant<float, std::span<const float>, std::vector<float>, Integers> elements;
};

struct Model {
  Body graph;
  std::vector<Initializer> initializers;
};

/// An ONNX graph under construction, free of protobuf. A node goes into the outermost loop body that has its
/// inputs, and equal nodes are made once.
class Net {
 public:
  /// Each of its axes that is a symbol gives that symbol its value.
  Value input(const std::string& name, Type type, const Sizes& sizes);
  void output(const std::string& name, const Value& value);
  /// A span of floats is borrowed.
  Value store(Initializer initializer);

  Value number(double number);
  Value integer(int64_t number);
  Value integers(const Integers& numbers);
  /// Throws unless an input has an axis of this size.
  Value symbol(const std::string& name);

  /// New values get names that start with this.
  void label(std::string prefix) { label_ = std::move(prefix); }

  /// A node with one result, of this type and these sizes.
  Value add(const std::string& op, const Values& inputs, Type type, Sizes sizes, Attributes attributes = {});
  /// The same, for a node that must run in each iteration of the innermost loop.
  Value add_here(const std::string& op, const Value& input, Attributes attributes = {});

  /// `count` is the value of `length`.
  /// The body gets the iteration's number and what is carried, and gives what is carried on and then any more
  /// values. The loop gives what is carried at the end, and then the others, stacked on a new first axis.
  Values loop(const Value& count, const Size& length, const Values& carried,
              const std::function<Values(const Value& iteration, const Values& carried)>& body);

  /// Without what no output needs.
  Model finish() &&;

 private:
  /// The graph, or the body of a loop that is being built.
  struct Frame {
    Body body;
    std::map<std::tuple<std::string, std::vector<std::string>, Attributes>, std::string> made;
  };

  void claim(const std::string& name);
  Value fresh(const std::string& kind, Type type, Sizes sizes, size_t depth);
  Value place(Node node, Type type, Sizes sizes, size_t depth);
  Value constant(const std::string& name, Type type, Sizes sizes, Initializer initializer);

  std::vector<Frame> frames_{1};
  std::vector<Initializer> initializers_;
  std::set<std::string> names_;
  std::string label_;
};

}  // namespace graft::to_onnx
