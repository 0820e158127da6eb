#include "models/train/resume.h"

#include <optional>
#include <string_view>

#include "framework/base/parse_number.h"
#include "framework/io/checkpoint.h"
#include "framework/io/file_error.h"
#include "framework/io/save.h"
#include "models/data/preprocessing.h"
#include "models/families/model_file.h"
#include "models/train/differences.h"

namespace graft {
namespace {

// The functions below give a message's lines, one for each difference, or "" if there is none.

constexpr const char* other_samples = "\n  the data has other samples";

std::string changed_settings(const Settings& saved, const Settings& wanted) {
  std::string lines;
  for (const Difference& one : differences_between(saved, wanted)) {
    lines += text("\n  ", one.name, " was ", one.expected, ", and is now ", one.found);
  }
  return lines;
}

Settings with_prefix(Settings settings, std::string_view prefix) {
  std::erase_if(settings, [&](const auto& setting) { return !setting.first.starts_with(prefix); });
  return settings;
}

Settings stated_settings(Settings settings) {
  settings.try_emplace(precision_setting, to_string(Precision::f32));
  std::erase_if(settings, [](const auto& setting) {
    return setting.first.starts_with(optimizer_prefix) || setting.first.starts_with(checksum_prefix);
  });
  settings.erase(earlier_partial_start);
  settings.erase(length_pool);
  return settings;
}

// Among what the user has stated.
std::string stated_changes(const Metadata& saved, const Metadata& wanted) {
  std::string lines = changed_settings(saved.model, wanted.model);
  lines += changed_settings(stated_settings(saved.training), stated_settings(wanted.training));
  if (saved.progress.data_fingerprint != wanted.progress.data_fingerprint) lines += other_samples;
  return lines;
}

std::string preprocessing_changes(std::optional<Preprocessing> before,
                                  const std::optional<Preprocessing>& now) {
  // How the numbers were written does not count. If that changes one of them, the fingerprint tells.
  if (before && now) {
    before->decimal = now->decimal;
    before->had_percent_signs = now->had_percent_signs;
    // Nor do a model folder's files, which Graft 0.3 did not keep. If they change a token, the same holds.
    before->files = now->files;
  }
  return before == now ? "" : "\n  the data has other columns, classes, characters or scaling";
}

// Among what the Trainer has derived from the optimizer and the samples.
std::string derived_changes(const Settings& saved, const Settings& wanted) {
  const Settings optimizer = with_prefix(saved, optimizer_prefix);
  if (optimizer.empty()) return "";  // Graft 0.2 derived none.
  std::string lines = changed_settings(optimizer, with_prefix(wanted, optimizer_prefix));
  // A checksum covers the padding, which was another before runs stored their pool.
  if (wanted.contains(length_pool) && !saved.contains(length_pool)) return lines;
  if (with_prefix(saved, checksum_prefix) != with_prefix(wanted, checksum_prefix)) lines += other_samples;
  return lines;
}

// Only the plainest kind of change is told, since the others usually follow from it.
void require_unchanged(const Metadata& saved, const Metadata& wanted, const std::string& checkpoint) {
  const std::optional<Preprocessing> before = preprocessing_of(saved, checkpoint);
  const std::optional<Preprocessing> now = preprocessing_of(wanted, checkpoint);
  std::string lines = stated_changes(saved, wanted);
  if (lines.empty()) lines = preprocessing_changes(before, now);
  if (lines.empty()) lines = derived_changes(saved.training, wanted.training);
  if (!lines.empty()) throw file_error(checkpoint, "cannot resume a run with other settings or data", lines);
}

}  // namespace

int64_t length_pool_of(const std::string& checkpoint) {
  constexpr int64_t pool_before_it_was_stored = 64;
  constexpr int64_t largest_pool = 1 << 20;
  const Settings training = Checkpoint(checkpoint).metadata().training;
  if (!training.contains(length_pool)) return pool_before_it_was_stored;
  const int64_t pool = parse_number<int64_t>(training.at(length_pool)).value_or(0);
  if (pool < 1 || pool > largest_pool)
    throw file_error(checkpoint, "has a ", length_pool, " of '", training.at(length_pool), '\'');
  return pool;
}

// "fc1.weight.m" is the state "m" of the parameter "fc1.weight". Any of the dots may be the one between them.
void declare_parameter_state(const Graph& graph, const std::string& name) {
  for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
    if (graph.find(name)) return;
    const Tensor owner = graph.find(name.substr(0, dot));
    if (owner && owner.kind() == TensorKind::parameter) owner.state(name.substr(dot + 1));
  }
}

Progress resume_from(const std::string& checkpoint, const Graph& graph, const Metadata& wanted,
                     int64_t steps) {
  Checkpoint file(checkpoint);
  const Progress& progress = file.metadata().progress;
  require_unchanged(file.metadata(), wanted, checkpoint);
  if (progress.step < 0 || progress.step > steps)
    throw file_error(checkpoint, "is at step ", progress.step, ", and this run has only ", steps, " steps");
  for (const TensorInfo& stored : file.tensors()) {
    if (stored.is_training_state) declare_parameter_state(graph, stored.name);
  }
  load(training_tensors(graph), file);
  return progress;
}

}  // namespace graft
