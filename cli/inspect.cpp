#include <algorithm>
#include <array>
#include <format>
#include <iostream>

#include "cli/commands.h"
#include "framework/io/dims.h"
#include "models/data/preprocessing.h"
#include "models/families/model_file.h"

namespace graft::cli {
namespace {

using Listing = std::vector<std::pair<std::string, std::string>>;

void print(const std::string& heading, const Listing& rows) {
  if (rows.empty()) return;
  size_t width = 0;
  for (const auto& [name, value] : rows) width = std::max(width, name.size());
  std::cout << heading << '\n';
  for (const auto& [name, value] : rows) std::cout << std::format("  {:{}}  {}\n", name, width, value);
}

Listing listing_of(const Preprocessing& data) {
  constexpr std::array tasks{"classify", "regress", "next token", "embed"};
  Listing rows{{"task", tasks.at(static_cast<size_t>(data.task))},
               {"input", dims_text(data.input_dims)},
               {"outputs", text(data.outputs)},
               {"target", data.target},
               {"text", data.tokenized ? join(data.tokenized->text, ", ") : ""},
               {"response", data.tokenized ? data.tokenized->response : ""},
               {"match", data.tokenized ? data.tokenized->match : ""},
               {"files", join(data.files, ", ", [](const auto& file) { return file.first; })},
               {"classes", join(data.class_names, ", ")},
               {"columns", join(data.columns, ", ", input_name)},
               {"vocabulary", data.vocabulary.empty() ? "" : text(data.vocabulary.size(), " characters")}};
  std::erase_if(rows, [](const auto& row) { return row.second.empty(); });
  return rows;
}

Listing listing_of(const Progress& progress) {
  if (progress == Progress{}) return {};
  Listing rows{{"step", text(progress.step)},
               {"whole epochs", text(progress.epoch)},
               {"seconds", text(progress.seconds)}};
  if (progress.best_validation) rows.emplace_back("best validation loss", text(*progress.best_validation));
  return rows;
}

enum class Part : uint8_t { model, training_state };

void print_tensors(const std::string& heading, const TensorFile& file, Part part) {
  Listing rows;
  int64_t numbers = 0;
  int64_t bytes = 0;
  for (const TensorInfo& tensor : file.tensors()) {
    if (tensor.is_training_state != (part == Part::training_state)) continue;
    rows.emplace_back(tensor.name, shape_text({.type = tensor.stored_type(), .dims = tensor.dims}));
    const int64_t count = checked_count(tensor.dims, tensor.name);
    numbers += count;
    bytes += count * size_of(tensor.stored_type());
  }
  print(text(heading, ": ", numbers, " numbers, ", bytes_text(bytes)), rows);
}

}  // namespace

void inspect(const std::string& model) {
  const auto [file, metadata] = open_model_file(model);
  const std::optional<Preprocessing> preprocessing = preprocessing_of(metadata, model);
  print("Model", {metadata.model.begin(), metadata.model.end()});
  if (preprocessing) print("Data", listing_of(*preprocessing));
  print("Training", {metadata.training.begin(), metadata.training.end()});
  print("Progress", listing_of(metadata.progress));
  print_tensors("Tensors", *file, Part::model);
  print_tensors("Training state", *file, Part::training_state);
}

}  // namespace graft::cli
