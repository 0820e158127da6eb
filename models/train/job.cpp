#include "models/train/job.h"

#include <algorithm>
#include <filesystem>

#include "framework/base/option_text.h"
#include "framework/base/random.h"
#include "framework/io/bytes.h"
#include "framework/io/file_error.h"
#include "framework/io/records.h"
#include "framework/io/save.h"
#include "models/layers/linear.h"
#include "models/train/earlier_preprocessing.h"
#include "models/train/job_setup.h"
#include "models/train/task_loss.h"

namespace graft {
namespace {

/// What shapes the training data beside their samples, which the fingerprint stands for.
Settings data_settings(const JobOptions& options, const Preprocessing& data) {
  Settings settings{{"valid_fraction", text(options.data.valid_fraction)},
                    {"target", data.target},
                    {"ignore", join(options.data.ignore, ",")},
                    {"categorical", join(options.data.categorical, ",")},
                    {"window", data.task == Task::next_token ? text(data.input_dims[0]) : ""},
                    {"augment", options.augment ? "on" : ""},
                    {"partial_init", options.partial_init ? "on" : ""},
                    {"freeze", join(options.freeze, " ")}};
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  return settings;
}

void refuse_overwriting_start(const std::string& init, const FitOptions& fit) {
  if (init.empty() || fit.out.empty() || fit.existing != ExistingRun::overwrite) return;
  namespace fs = std::filesystem;
  std::error_code absent;
  const fs::path start = fs::canonical(init, absent);
  const bool is_replaced = start.filename() == "best.ckpt" || start.filename() == "last.ckpt";
  if (is_replaced && fs::equivalent(start.parent_path(), fit.out, absent)) {
    throw file_error(init, "holds the weights to start from, and ", option_text("existing", "overwrite"),
                     " would delete it; name another ", option_text("out"), ", or start from a copy");
  }
}

/// Stands for the weights that were loaded, so that their file may move but not change.
uint64_t fingerprint_of(const std::vector<Tensor>& tensors, const LoadReport& left_out) {
  uint64_t fingerprint = 0;
  for (const Tensor& tensor : tensors) {
    const auto is_in = [&](const auto& names) { return std::ranges::count(names, tensor.name()) > 0; };
    if (is_in(left_out.missing) || is_in(left_out.misshapen)) continue;
    fingerprint = random_bits(fingerprint, crc32c(as_chars(tensor.bytes())));
  }
  return fingerprint;
}

}  // namespace

Job::Job(const JobOptions& options)
    : options_(options),
      accumulate_(options.recipe.accumulate),
      shuffle_(options.shuffle),
      init_(options.init) {
  const Graph graph(options.graph);  // First, so that other ranks learn of it if this one fails below.
  const ModelFile start = options.init.empty() ? ModelFile{} : open_model_file(options.init);
  if (!start.tensors && (options.model.lora_rank != 0 || options.partial_init))
    throw Error(
        text(options.partial_init ? "a partial start" : "LoRA", " needs weights to start from: give init"));

  const ModelSettings asked = asked_settings(options, start.metadata);
  data_ = open_training_data(options, asked, start.metadata);
  model_ = make_model(graph.scope(), fitted_to(data_.preprocessing, options.data.source, asked));
  if (start.tensors) start_from(*start.tensors, options.partial_init);
  for (const std::string& pattern : options.freeze) freeze(graph, pattern);

  regimen_ = work_out(options.recipe, model_->settings(), data_, start.tensors != nullptr);
  metadata_.model = model_->settings().to_map();
  metadata_.preprocessing = data_.preprocessing;
  metadata_.progress.data_fingerprint = data_.fingerprint;
  metadata_.training.merge(data_settings(options, data_.preprocessing));
  metadata_.training.insert(regimen_.settings.begin(), regimen_.settings.end());
  trainer_.emplace(graph, loss(), regimen_.optimizer);
}

void Job::start_from(TensorFile& file, bool partially) {
  std::vector<Tensor> tensors = model_tensors(model_->graph());
  std::erase_if(tensors,
                [&](const Tensor& tensor) { return is_adapter(tensor) && !file.find(tensor.name()); });
  const LoadReport left_out = load(tensors, file, {partially, partially, partially});
  metadata_.training["init"] = text("weights with the checksum ", fingerprint_of(tensors, left_out));
  const auto note = [&](const std::vector<std::string>& names, std::string_view fate) {
    if (!names.empty()) data_.notes.push_back(text(file.name(), ": ", fate, ": ", join(names, ", ")));
  };
  note(left_out.missing, "missing, so they start afresh");
  note(left_out.misshapen, "of another shape, so they start afresh");
  note(left_out.extra, "not used");
}

const Model& Job::model() const {
  moves_.check("a job");
  return *model_;
}

LossFunction Job::loss() const { return task_loss(model(), data_.preprocessing); }

FitResult Job::fit(FitOptions options) {
  moves_.check("a job");
  refuse_overwriting_start(init_, options);
  if (data_.preprocessing.revision > 0) {
    JobOptions as_before = options_;
    as_before.data.preprocessing = earlier_preprocessing(options, *model().graph().options().replicas);
    if (as_before.data.preprocessing) *this = Job(as_before);
  }
  options.epochs = 0;
  options.steps = regimen_.steps;
  options.batch = regimen_.batch;
  options.accumulate = accumulate_;
  options.shuffle = shuffle_;
  options.valid = data_.valid;
  options.final_check = Mode::eval;
  options.metadata = metadata_;
  return trainer_->fit(data_.train, options);
}

}  // namespace graft
