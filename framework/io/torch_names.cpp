#include "framework/io/torch_names.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <string_view>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

constexpr std::array<std::string_view, 4> recurrent_tensors{"weight_ih", "weight_hh", "bias_ih", "bias_hh"};
constexpr std::array<int32_t, 1> no_batches{};

/// "blocks.0.weight" is the "weight" of "blocks.0".
struct Name {
  std::string scope;
  std::string last;
};

Name split(const std::string& name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos) return {.last = name};
  return {.scope = name.substr(0, dot), .last = name.substr(dot + 1)};
}

std::string in_scope(const std::string& scope, const std::string& last) {
  return scope.empty() ? last : text(scope, '.', last);
}

}  // namespace

std::vector<std::string> torch_names(const std::string& tensor) {
  const Name name = split(tensor);
  if (std::ranges::count(recurrent_tensors, name.last) == 0) return {};
  std::vector<std::string> names{tensor + "_l0"};
  const Name layer = split(name.scope);
  if (parse_number<uint32_t>(layer.last))
    names.push_back(in_scope(layer.scope, text(name.last, "_l", layer.last)));
  return names;
}

std::optional<std::string> torch_counter_beside(const std::string& tensor) {
  const Name name = split(tensor);
  if (name.last != "running_var") return std::nullopt;
  return in_scope(name.scope, "num_batches_tracked");
}

std::vector<TensorToSave> as_state_dict(std::span<const TensorToSave> tensors,
                                        std::span<const std::string> cells) {
  std::set<std::string> taken;
  for (const TensorToSave& tensor : tensors) taken.insert(tensor.info.name);
  for (const std::string& cell : cells) {
    if (!taken.contains(in_scope(cell, "weight_ih")))
      throw Error(text("the cell ", in_quotes(cell), " is none of the recurrent layers that are saved"));
  }

  std::vector<TensorToSave> state_dict;
  for (TensorToSave tensor : tensors) {
    const std::string own = tensor.info.name;
    const std::vector<std::string> names = torch_names(own);
    const bool is_cell = std::ranges::count(cells, split(own).scope) > 0;
    if (!names.empty() && !is_cell && !taken.contains(names[0])) tensor.info.name = names[0];
    state_dict.push_back(tensor);

    const std::optional<std::string> counter = torch_counter_beside(own);
    if (counter && !taken.contains(*counter)) {
      const TensorInfo info{.name = *counter, .type = ElementType::i32};
      state_dict.push_back({.info = info, .bytes = std::as_bytes(std::span(no_batches))});
    }
  }
  return state_dict;
}

}  // namespace graft
