#include "models/train/earlier_preprocessing.h"

#include <string>

#include "framework/base/error.h"
#include "framework/io/checkpoint.h"
#include "framework/io/checkpoint_header.h"
#include "models/data/detail/samples.h"

namespace graft {
namespace {

std::optional<Preprocessing> stored_in(const std::string& checkpoint) {
  try {
    return Checkpoint(checkpoint).metadata().preprocessing;
  } catch (const Error&) {
    return std::nullopt;  // There is no run yet, or resuming it will report the damage.
  }
}

}  // namespace

std::optional<Preprocessing> earlier_preprocessing(const FitOptions& options, Communicator& ranks) {
  if (options.existing != ExistingRun::resume) return std::nullopt;
  const std::string path = options.out + "/last.ckpt";
  std::string header;
  if (ranks.rank() == 0 && !options.out.empty())
    header = serialize_checkpoint_header({.metadata = {.preprocessing = stored_in(path)}});
  broadcast(ranks, header);
  std::optional<Preprocessing> stored = parse_checkpoint_header(header, path).metadata.preprocessing;
  if (stored && stored->revision >= fitting_revision) stored.reset();
  return stored;
}

}  // namespace graft
