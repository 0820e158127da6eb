#include "models/train/earlier_run.h"

#include <string>

#include "framework/base/error.h"
#include "framework/io/checkpoint.h"
#include "models/data/detail/samples.h"

namespace graft {
namespace {

struct StoredRun {
  Settings model;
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

}  // namespace graft
