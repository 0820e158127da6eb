#include "models/train/earlier_run.h"

#include <string>

#include "framework/base/error.h"
#include "framework/io/checkpoint.h"
#include "models/data/detail/samples.h"
#include "models/train/resume.h"

namespace graft {
namespace {

struct StoredRun {
  Settings model;
  Settings training;
  std::optional<Preprocessing> preprocessing;
};

std::string last_checkpoint_in(const std::string& folder) { return folder + "/last.ckpt"; }

/// Nothing for other ranks than the first.
std::optional<StoredRun> stored_in(const std::string& folder, const Communicator& ranks) {
  if (ranks.rank() != 0 || folder.empty()) return std::nullopt;
  const std::string path = last_checkpoint_in(folder);
  try {
    const Checkpoint last(path);
    return StoredRun{.model = last.metadata().model,
                     .training = last.metadata().training,
                     .preprocessing = preprocessing_of(last.metadata(), path)};
  } catch (const Error&) {
    return std::nullopt;  // There is no run yet, or resuming it will report the damage.
  }
}

}  // namespace

std::optional<Preprocessing> earlier_preprocessing(const std::string& folder, Communicator& ranks) {
  const std::optional<StoredRun> run = stored_in(folder, ranks);
  EncodedPreprocessing earlier;  // Without bytes if there is none: a fitted one has its scalings at least.
  if (run && run->preprocessing && run->preprocessing->revision < fitting_revision)
    earlier = *run->preprocessing;
  broadcast(ranks, earlier.bytes);
  if (earlier.bytes.empty()) return std::nullopt;
  return preprocessing_of({.preprocessing = earlier}, last_checkpoint_in(folder));
}

bool ran_without_dropout(const std::string& folder, Communicator& ranks) {
  const std::optional<StoredRun> run = stored_in(folder, ranks);
  bool had_none = run && !run->model.contains("dropout");
  broadcast(ranks, had_none);
  return had_none;
}

Precision precision_of_run(const std::string& folder, Communicator& ranks) {
  std::optional<StoredRun> run = stored_in(folder, ranks);
  Precision precision = Precision::f32;
  for (const Precision known : precisions) {
    if (run && run->training[precision_setting] == to_string(known)) precision = known;
  }
  broadcast(ranks, precision);
  return precision;
}

}  // namespace graft
