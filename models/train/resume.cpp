#include <set>

#include <graft/io/checkpoint.h>
#include <graft/io/file_error.h>
#include <graft/io/save.h>
#include <graft/models/train/resume.h>

namespace graft {
namespace {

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

std::string differences(const Metadata& saved, const Metadata& wanted) {
  std::string lines = differences(saved.model, wanted.model) + differences(saved.training, wanted.training);
  if (saved.progress.data_fingerprint != wanted.progress.data_fingerprint)
    lines += "\n  the data has other samples";
  // How the numbers were written does not count. If that changes one of them, the fingerprint tells.
  std::optional<Preprocessing> before = saved.preprocessing;
  if (before && wanted.preprocessing) {
    before->decimal = wanted.preprocessing->decimal;
    before->had_percent_signs = wanted.preprocessing->had_percent_signs;
  }
  if (lines.empty() && before != wanted.preprocessing)
    lines = "\n  the data has other columns, classes, characters or scaling";
  return lines;
}

}  // namespace

Progress resume_from(const std::string& checkpoint, const Graph& graph, const Metadata& wanted,
                     int64_t steps) {
  Checkpoint file(checkpoint);
  const Progress& progress = file.metadata().progress;
  if (const std::string lines = differences(file.metadata(), wanted); !lines.empty())
    throw file_error(checkpoint, "cannot resume a run with other settings or data", lines);
  if (progress.step < 0 || progress.step > steps)
    throw file_error(checkpoint, "is at step ", progress.step, ", and this run has only ", steps, " steps");
  load(training_tensors(graph), file);
  return progress;
}

}  // namespace graft
