#include "models/export/onnx/net.h"

#include <algorithm>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::to_onnx {
namespace {

std::vector<std::string> names_of(const Values& values) {
  std::vector<std::string> names;
  for (const Value& value : values) names.push_back(value.name);
  return names;
}

void remove_unused(Body& body, std::set<std::string>& used) {
  for (const Value& output : body.outputs) used.insert(output.name);
  const auto is_used = [&](const std::string& name) { return used.contains(name); };
  std::vector<Node> kept;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_used)) continue;
    used.insert(node->inputs.begin(), node->inputs.end());
    if (node->body != nullptr) remove_unused(*node->body, used);
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  body.nodes = std::move(kept);
}

Node identity_node(const std::string& from, const std::string& to) {
  return {.op = "Identity", .inputs = {from}, .outputs = {to}};
}

}  // namespace

void Net::claim(const std::string& name) {
  if (name.empty() || !names_.insert(name).second) {
    throw Error(text("each input, output and parameter needs a name of its own, which '", name, "' is not"));
  }
}

Value Net::fresh(const std::string& kind, Type type, Sizes sizes, size_t depth) {
  const std::string name = text(label_, '/', kind, '_', names_.size());
  claim(name);
  return {.name = name, .type = type, .sizes = std::move(sizes), .depth = depth};
}

Value Net::input(const std::string& name, Type type, const Sizes& sizes) {
  claim(name);
  return frames_[0].body.inputs.emplace_back(Value{.name = name, .type = type, .sizes = sizes});
}

void Net::output(const std::string& name, const Value& value) {
  claim(name);
  frames_[0].body.nodes.push_back(identity_node(value.name, name));
  frames_[0].body.outputs.push_back({.name = name, .type = value.type, .sizes = value.sizes});
}

Value Net::store(Initializer initializer) {
  claim(initializer.value.name);
  return initializers_.emplace_back(std::move(initializer)).value;
}

// A constant's name spells its value, so each is stored once.
Value Net::constant(const std::string& name, Type type, Sizes sizes, Initializer initializer) {
  initializer.value = {.name = name, .type = type, .sizes = std::move(sizes)};
  return names_.contains(name) ? initializer.value : store(std::move(initializer));
}

Value Net::number(double number) {
  const auto rounded = static_cast<float>(number);
  return constant(text("/float ", rounded), Type::f32, {}, {.elements = rounded});
}

Value Net::integer(int64_t number) {
  return constant(text("/int ", number), Type::i64, {}, {.elements = Integers{number}});
}

Value Net::integers(const Integers& numbers) {
  return constant(text("/ints [", join(numbers, ","), ']'), Type::i64, {numbers.size()},
                  {.elements = numbers});
}

Value Net::symbol(const std::string& name) {
  for (const Value& input : frames_[0].body.inputs) {
    const auto axis = std::ranges::find(input.sizes, Size::symbol(name));
    if (axis == input.sizes.end()) continue;
    const Value shape = add("Shape", {input}, Type::i64, {input.sizes.size()});
    return add("Gather", {shape, integer(axis - input.sizes.begin())}, Type::i64, {});
  }
  throw Error(text("no input has an axis of the size '", name, "', so ONNX cannot know it"));
}

Value Net::place(Node node, Type type, Sizes sizes, size_t depth) {
  Frame& frame = frames_[depth];
  const auto [entry, is_new] = frame.made.try_emplace({node.op, node.inputs, node.attributes});
  if (is_new) {
    entry->second = fresh(node.op, type, {}, depth).name;
    node.outputs = {entry->second};
    frame.body.nodes.push_back(std::move(node));
  }
  return {.name = entry->second, .type = type, .sizes = std::move(sizes), .depth = depth};
}

Value Net::add(const std::string& op, const Values& inputs, Type type, Sizes sizes, Attributes attributes) {
  const size_t depth = std::ranges::max(inputs, {}, &Value::depth).depth;
  Node node{.op = op, .inputs = names_of(inputs), .attributes = std::move(attributes)};
  return place(std::move(node), type, std::move(sizes), depth);
}

Value Net::add_here(const std::string& op, const Value& input, Attributes attributes) {
  Node node{.op = op, .inputs = {input.name}, .attributes = std::move(attributes)};
  return place(std::move(node), input.type, input.sizes, frames_.size() - 1);
}

Values Net::loop(const Value& count, const Size& length, const Values& carried,
                 const std::function<Values(const Value&, const Values&)>& body) {
  const size_t depth = frames_.size();
  // ONNX's body takes the iteration and a condition before what is carried, and gives the condition first.
  const Value iteration = fresh("iteration", Type::i64, {}, depth);
  const Value goes_on = fresh("goes_on", Type::boolean, {}, depth);
  Values entering;
  for (const Value& value : carried) entering.push_back(fresh("carried", value.type, value.sizes, depth));

  frames_.emplace_back();
  Values outputs = body(iteration, entering);
  outputs.insert(outputs.begin(), goes_on);
  auto closed = std::make_shared<Body>(std::move(frames_.back().body));
  closed->inputs = {iteration, goes_on};
  closed->inputs.insert(closed->inputs.end(), entering.begin(), entering.end());
  frames_.pop_back();
  // Each output must be a value of the body's own, and no two the same.
  for (const Value& value : outputs) {
    closed->outputs.push_back(fresh("next", value.type, value.sizes, depth));
    closed->nodes.push_back(identity_node(value.name, closed->outputs.back().name));
  }

  Values results;
  for (const Value& value : std::span(outputs).subspan(1)) {
    Sizes sizes = value.sizes;
    const bool is_stacked = results.size() >= carried.size();
    if (is_stacked) sizes.insert(sizes.begin(), length);
    results.push_back(fresh("Loop", value.type, sizes, depth - 1));
  }
  Node node{.op = "Loop", .inputs = names_of(carried), .outputs = names_of(results), .body = closed};
  const std::string no_condition;
  node.inputs.insert(node.inputs.begin(), {count.name, no_condition});
  frames_.back().body.nodes.push_back(std::move(node));
  return results;
}

Model Net::finish() && {
  std::set<std::string> used;
  remove_unused(frames_[0].body, used);
  std::erase_if(initializers_, [&](const Initializer& each) { return !used.contains(each.value.name); });
  return {.graph = std::move(frames_[0].body), .initializers = std::move(initializers_)};
}

}  // namespace graft::to_onnx
