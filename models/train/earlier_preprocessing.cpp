#include "models/train/earlier_preprocessing.h"

#include <string>

#include "framework/base/error.h"
#include "framework/io/checkpoint.h"
#include "models/data/detail/samples.h"

namespace graft {
namespace {

std::optional<Preprocessing> stored_in(const std::string& checkpoint) {
  try {
    return preprocessing_of(Checkpoint(checkpoint).metadata(), checkpoint);
  } catch (const Error&) {
    return std::nullopt;  // There is no run yet, or resuming it will report the damage.
  }
}

}  // namespace

std::optional<Preprocessing> earlier_preprocessing(const std::string& folder, Communicator& ranks) {
  const std::string path = folder + "/last.ckpt";
  EncodedPreprocessing earlier;  // Without bytes if there is none: a fitted one has its scalings at least.
  if (ranks.rank() == 0 && !folder.empty()) {
    const std::optional<Preprocessing> stored = stored_in(path);
    if (stored && stored->revision < fitting_revision) earlier = *stored;
  }
  broadcast(ranks, earlier.bytes);
  if (earlier.bytes.empty()) return std::nullopt;
  return preprocessing_of({.preprocessing = earlier}, path);
}

}  // namespace graft
