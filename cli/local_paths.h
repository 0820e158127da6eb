#pragma once

#include <utility>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/hub/fetch_model.h"
#include "models/families/peft_folder.h"

// A command's arguments with each hf:// name replaced by a folder in the cache, as the library knows only
// paths.

namespace graft::cli {

inline void fetch_model_and_adapter(std::string& model, std::string& adapter, FetchOptions options = {}) {
  model = local_path(model, options);
  options.needed = Needed::adapter;
  const std::string written = std::exchange(adapter, local_path(adapter, options));
  if (!adapter.empty() && has_unused_tokenizer(adapter)) {
    say(text("note: the tokenizer and chat template in ", written,
             " are not used, but the base model's; if they differ, put them in a copy of its folder"));
  }
}

/// For the commands that take a MODEL.
template <class Arguments>
Arguments with_local_paths(Arguments arguments, Needed needed = Needed::model) {
  fetch_model_and_adapter(arguments.model, arguments.adapter, {.needed = needed});
  return arguments;
}

inline TrainArguments with_local_paths(TrainArguments arguments) {
  // A run goes on from the weights that it began with, even if the hub has newer ones or cannot be reached.
  const bool resumes = arguments.fit.existing == ExistingRun::resume;
  fetch_model_and_adapter(arguments.job.init, arguments.job.adapter, {.prefers_cache = resumes});
  return arguments;
}

inline ExplainArguments with_local_paths(ExplainArguments arguments) {
  fetch_model_and_adapter(arguments.job.init, arguments.job.adapter);
  return arguments;
}

}  // namespace graft::cli
