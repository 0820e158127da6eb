#include "models/train/resume.h"

#include <set>

#include "framework/io/checkpoint.h"
#include "framework/io/file_error.h"
#include "framework/io/save.h"
#include "models/data/preprocessing.h"

namespace graft {
namespace {

constexpr const char* other_samples = "\n  the data has other samples";

std::string differences(const Settings& saved, const Settings& wanted) {
  std::set<std::string> keys;
  for (const Settings* settings : {&saved, &wanted}) {
    for (const auto& [key, value] : *settings) keys.insert(key);
  }
  std::string lines;
  for (const std::string& key : keys) {
    const auto in = [&](const Settings& settings) {
      return settings.contains(key) ? settings.at(key) : "not set";
    };
    if (in(saved) != in(wanted)) lines += text("\n  ", key, " was ", in(saved), ", and is now ", in(wanted));
  }
  return lines;
}

Settings with_prefix(Settings settings, std::string_view prefix) {
  std::erase_if(settings, [&](const auto& setting) { return !setting.first.starts_with(prefix); });
  return settings;
}

Settings stated(Settings settings) {
  std::erase_if(settings, [](const auto& setting) {
    return setting.first.starts_with(optimizer_prefix) || setting.first.starts_with(checksum_prefix);
  });
  return settings;
}

std::string derived_differences(const Settings& saved, const Settings& wanted) {
  const Settings optimizer = with_prefix(saved, optimizer_prefix);
  if (optimizer.empty()) return "";  // Graft 0.2 derived none.
  std::string lines = differences(optimizer, with_prefix(wanted, optimizer_prefix));
  if (with_prefix(saved, checksum_prefix) != with_prefix(wanted, checksum_prefix)) lines += other_samples;
  return lines;
}

std::string differences(const Metadata& saved, const Metadata& wanted, const std::string& checkpoint) {
  std::string lines =
      differences(saved.model, wanted.model) + differences(stated(saved.training), stated(wanted.training));
  if (saved.progress.data_fingerprint != wanted.progress.data_fingerprint) lines += other_samples;
  // How the numbers were written does not count. If that changes one of them, the fingerprint tells.
  std::optional<Preprocessing> before = preprocessing_of(saved, checkpoint);
  const std::optional<Preprocessing> now = preprocessing_of(wanted, checkpoint);
  if (before && now) {
    before->decimal = now->decimal;
    before->had_percent_signs = now->had_percent_signs;
  }
  if (lines.empty() && before != now)
    lines = "\n  the data has other columns, classes, characters or scaling";
  // A stated setting says the same more plainly.
  return lines.empty() ? derived_differences(saved.training, wanted.training) : lines;
}

}  // namespace

void declare_parameter_state(const Graph& graph, const std::string& name) {
  for (size_t dot = name.find('.'); dot != std::string::npos && !graph.find(name);
       dot = name.find('.', dot + 1)) {
    const Tensor owner = graph.find(name.substr(0, dot));
    if (owner && owner.kind() == TensorKind::parameter) owner.state(name.substr(dot + 1));
  }
}

Progress resume_from(const std::string& checkpoint, const Graph& graph, const Metadata& wanted,
                     int64_t steps) {
  Checkpoint file(checkpoint);
  const Progress& progress = file.metadata().progress;
  if (const std::string lines = differences(file.metadata(), wanted, checkpoint); !lines.empty())
    throw file_error(checkpoint, "cannot resume a run with other settings or data", lines);
  if (progress.step < 0 || progress.step > steps)
    throw file_error(checkpoint, "is at step ", progress.step, ", and this run has only ", steps, " steps");
  for (const TensorInfo& stored : file.tensors()) {
    if (stored.is_training_state) declare_parameter_state(graph, stored.name);
  }
  load(training_tensors(graph), file);
  return progress;
}

}  // namespace graft
