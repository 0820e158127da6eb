#include "models/export/onnx/encode.h"

#include <limits>
#include <ostream>

#include <onnx/checker.h>

#include "framework/io/atomic_file.h"
#include "framework/io/file_error.h"
#include "framework/ir/code.h"

namespace graft::to_onnx {
namespace {

// The first opset whose ScatterElements has every reduction, and the format version that came with it.
constexpr int opset = 18;
constexpr int ir_version = 8;

using Attribute = onnx::AttributeProto;

void encode(const Value& value, onnx::ValueInfoProto& info) {
  info.set_name(value.name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(value.type));
  auto& shape = *tensor.mutable_shape();
  for (const Size& size : value.sizes) {
    if (size.is_number()) {
      shape.add_dim()->set_dim_value(size.number());
    } else {
      shape.add_dim()->set_dim_param(to_string(size));
    }
  }
}

void encode(const Initializer& initializer, onnx::TensorProto& tensor) {
  tensor.set_name(initializer.value.name);
  tensor.set_data_type(static_cast<int>(initializer.value.type));
  for (const Size& size : initializer.value.sizes) tensor.add_dims(size.number());
  const std::span<const std::byte> bytes = std::visit(
      ir::Match{
          [](const float& number) { return std::span<const std::byte>(as_bytes(std::span(&number, 1))); },
          [](const auto& many) { return as_bytes(std::span(many)); }},
      initializer.elements);
  tensor.set_raw_data(bytes.data(), bytes.size());
}

Attribute& add_attribute(onnx::NodeProto& node, const std::string& name, Attribute::AttributeType type) {
  Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

void encode(const Attributes& attributes, onnx::NodeProto& node) {
  for (const auto& [name, value] : attributes) {
    const auto add = [&](Attribute::AttributeType type) -> Attribute& {
      return add_attribute(node, name, type);
    };
    std::visit(ir::Match{[&](int64_t number) { add(Attribute::INT).set_i(number); },
                         [&](float number) { add(Attribute::FLOAT).set_f(number); },
                         [&](const std::string& word) { add(Attribute::STRING).set_s(word); },
                         [&](const Integers& all) {
                           add(Attribute::INTS).mutable_ints()->Add(all.begin(), all.end());
                         }},
               value);
  }
}

void encode(const Body& body, const std::string& name, onnx::GraphProto& graph) {
  graph.set_name(name);
  for (const Value& input : body.inputs) encode(input, *graph.add_input());
  for (const Value& output : body.outputs) encode(output, *graph.add_output());
  for (const Node& node : body.nodes) {
    onnx::NodeProto& message = *graph.add_node();
    message.set_op_type(node.op);
    message.set_name(node.outputs[0]);
    for (const std::string& input : node.inputs) message.add_input(input);
    for (const std::string& output : node.outputs) message.add_output(output);
    encode(node.attributes, message);
    if (node.body != nullptr) {
      encode(*node.body, node.outputs[0], *add_attribute(message, "body", Attribute::GRAPH).mutable_g());
    }
  }
}

}  // namespace

void write_model(const Model& model, const Settings& metadata, const std::string& path) {
  onnx::ModelProto message;
  message.set_ir_version(ir_version);
  message.add_opset_import()->set_version(opset);
  message.set_producer_name("graft");
  message.set_producer_version(GRAFT_VERSION);
  for (const auto& [key, value] : metadata) {
    auto& entry = *message.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  encode(model.graph, "model", *message.mutable_graph());
  for (const Initializer& initializer : model.initializers) {
    encode(initializer, *message.mutable_graph()->add_initializer());
  }

  const auto bytes = static_cast<int64_t>(message.ByteSizeLong());
  if (bytes > std::numeric_limits<int32_t>::max()) {
    throw file_error(path, "the model takes ", bytes_text(bytes), ", and an ONNX file holds at most 2 GiB");
  }
  try {
    onnx::checker::check_model(message);
  } catch (const onnx::checker::ValidationError& fault) {
    throw InternalError(text("ONNX's checker refuses the export: ", fault.what()));
  }
  write_atomically(path, [&](std::ostream& file) {
    if (!message.SerializeToOstream(&file)) throw os_error(path, "write");
  });
}

}  // namespace graft::to_onnx
