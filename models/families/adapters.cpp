#include "models/families/adapters.h"

#include <algorithm>

#include <fnmatch.h>

#include "framework/base/option_text.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

// A deep model has hundreds of layers, so those that differ only in their numbers are listed as one glob.
std::string layers_text(const std::vector<Linear>& layers) {
  constexpr size_t most_listed_in_full = 12;
  std::vector<std::string> names;
  for (const Linear& layer : layers) {
    const std::string name = layers.size() > most_listed_in_full ? in_any_block(layer.name()) : layer.name();
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return join(names, ", ");
}

}  // namespace

bool matches_layer(const std::string& glob, const std::string& layer) {
  for (const std::string& pattern : {glob, "*." + glob}) {
    for (const std::string& name : {layer, layer + ".weight"}) {
      if (::fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
    }
  }
  return false;
}

std::vector<Linear> layers_to_adapt(const Model& model) {
  const OptionChecks checks(model.settings().kind);
  const std::vector<std::string>& globs = model.settings().lora_on;
  std::vector<Linear> layers = model.linear_layers();
  // PEFT's adapters are often on BERT's pooler too, so a glob may still spell out such a layer.
  const auto is_out_of_reach = [&](const Linear& layer) {
    const bool is_output =
        model.output_layer() != nullptr && layer.weight().is(model.output_layer()->weight());
    return model.is_in_head(layer.weight().name()) &&
           (is_output || std::ranges::count(globs, layer.name()) == 0);
  };
  std::erase_if(layers, is_out_of_reach);
  if (layers.empty()) {
    checks.fail(
        text("LoRA adapts Linear layers, and this model has none", model.has_trunk() ? " in its trunk" : ""));
  }

  if (globs.empty()) {
    const Linear* const head = model.output_layer();
    if (head == nullptr || layers.size() == 1) return layers;
    std::erase_if(layers, [&](const Linear& layer) { return layer.weight().is(head->weight()); });
    return layers;
  }

  for (const std::string& glob : globs) {
    const auto is_matched = [&](const Linear& layer) { return matches_layer(glob, layer.name()); };
    if (std::ranges::any_of(layers, is_matched)) continue;
    checks.fail(text("no linear layer matches '", glob, "'; ", option_text("lora_on"), " can choose from ",
                     layers_text(layers)));
  }
  std::erase_if(layers, [&](const Linear& layer) {
    return std::ranges::none_of(globs,
                                [&](const std::string& glob) { return matches_layer(glob, layer.name()); });
  });
  return layers;
}

std::string in_any_block(const std::string& layer) {
  std::string glob;
  size_t start = 0;
  for (size_t dot = layer.find('.'); dot != std::string::npos; dot = layer.find('.', start)) {
    const std::string part = layer.substr(start, dot - start);
    const bool is_number = part.find_first_not_of("0123456789") == std::string::npos;
    glob += text(is_number ? "*" : part, '.');
    start = dot + 1;
  }
  return glob + layer.substr(start);
}

}  // namespace graft
