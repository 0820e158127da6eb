#include "models/train/job.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "framework/base/option_text.h"
#include "framework/base/random.h"
#include "framework/io/bytes.h"
#include "framework/io/file_error.h"
#include "framework/io/records.h"
#include "framework/io/save.h"
#include "models/families/load_weights.h"
#include "models/families/model_file.h"
#include "models/families/peft_folder.h"
#include "models/train/earlier_run.h"
#include "models/train/job_setup.h"
#include "models/train/match_loss.h"
#include "models/train/memory_check.h"
#include "models/train/packing_choice.h"
#include "models/train/precision_notes.h"
#include "models/train/resume.h"
#include "models/train/task_loss.h"
#include "models/train/trunk_tuning.h"

namespace graft {
namespace {

/// What shapes the training data beside their samples, which the fingerprint stands for.
Settings data_settings(const JobOptions& options, const Preprocessing& data) {
  Settings settings{{"valid_fraction", text(options.data.valid_share())},
                    {"text", data.tokenized ? join(data.tokenized->text, ",") : ""},
                    {"response", data.tokenized ? data.tokenized->response : ""},
                    {"match", data.tokenized ? data.tokenized->match : ""},
                    {"target", data.target},
                    {"ignore", join(options.data.ignore, ",")},
                    {"categorical", join(options.data.categorical, ",")},
                    {"window", data.task == Task::next_token ? text(data.input_dims[0]) : ""},
                    {"augment", augments(options) ? "on" : ""},
                    {"head_only", options.head_only ? "on" : ""},
                    {"train_norms", options.train_norms ? "on" : ""},
                    {"partial_init", options.partial_init ? "on" : ""},
                    {"freeze", join(options.freeze, " ")}};
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  return settings;
}

void require_weights_if_needed(const JobOptions& options) {
  if (!options.init.empty()) return;
  if (options.head_only)
    throw Error(text(option_text("head_only"), " needs weights to start from: give ", option_text("init")));
  if (!options.partial_init && options.model.lora_rank == 0 && options.adapter.empty()) return;
  const char* const subject = options.partial_init ? "a partial start" : "LoRA";
  throw Error(text(subject, " needs weights to start from: give ", option_text("init")));
}

// Whether the constructor looks for the run's earlier preprocessing, so that `fit` need not.
bool resumes_on_a_table(const JobOptions& options) {
  return !options.run_to_resume.empty() && !options.data.target.empty();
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

// Before the weights are loaded. The run itself checks again, when it knows what a batch needs.
void require_memory_for_model(const Graph& graph, const Recipe& recipe, const TensorFile* start) {
  const int64_t moments = recipe.optimizer != "sgd" ? 2 : recipe.momentum == 0 ? 0 : 1;
  require_memory_for_weights(graph, moments, start);
}

// Of floats as f32, however they are held.
uint32_t checksum_of_values(const Tensor& tensor) {
  const TensorToSave values = to_save(tensor, tensor.name());
  if (!values.held_as) return crc32c(as_chars(values.bytes));
  uint32_t checksum = 0;
  read_in_pieces<float>(values.array(), [&](int64_t, std::span<const float> piece) {
    checksum = extend_crc32c(checksum, as_chars(std::as_bytes(piece)));
  });
  return checksum;
}

/// Stands for the weights that were loaded, so that their file may move but not change.
uint64_t fingerprint_of(const std::vector<Tensor>& tensors, const LoadReport& left_out) {
  uint64_t fingerprint = 0;
  for (const Tensor& tensor : tensors) {
    const auto is_in = [&](const auto& names) { return std::ranges::count(names, tensor.name()) > 0; };
    if (is_in(left_out.missing) || is_in(left_out.misshapen)) continue;
    fingerprint = random_bits(fingerprint, checksum_of_values(tensor));
  }
  return fingerprint;
}

}  // namespace

Job::Job(const JobOptions& options) : options_(options) {
  const Graph graph(options.graph);  // First, so that other ranks learn of it if this one fails below.
  require_weights_if_needed(options);
  ModelFile start = options.init.empty() ? ModelFile{} : open_model_file(options.init);
  if (!options.adapter.empty()) start = with_adapter(std::move(start), options.adapter);
  if (resumes_on_a_table(options)) {
    const auto earlier = earlier_preprocessing(options.run_to_resume, *graph.options().replicas);
    if (earlier) options_.data.preprocessing = earlier;
  }

  const ModelSettings asked = asked_settings(options_, start.metadata);
  const std::optional<Preprocessing> inherited = preprocessing_of(start.metadata, options.init);
  data_ = open_training_data(options_, asked, inherited);
  set_up_model(graph, start, asked, inherited);
  set_up_training(/*fine_tunes=*/start.tensors != nullptr);
  describe_run(start.metadata);
}

void Job::set_up_model(const Graph& graph, const ModelFile& start, const ModelSettings& asked,
                       const std::optional<Preprocessing>& inherited) {
  model_ = make_model(graph.scope(), fitted_to(data_.preprocessing, options_.data.source, asked));
  has_new_head_ = model_->has_trunk() && inherited && needs_new_head(*inherited, data_.preprocessing);
  if (has_new_head_ && inherited->task != Task::embed)
    data_.notes.push_back(text(options_.init, ": its head predicts something else, so a new one is trained"));

  for (const std::string& pattern : options_.freeze) freeze(graph, pattern);
  if (start.tensors) freeze_for_tuning(*model_, options_, data_);
  require_memory_for_model(graph, options_.recipe, start.tensors.get());
  if (start.tensors) start_from(*start.tensors);
}

void Job::start_from(TensorFile& file) {
  const bool is_partial = options_.partial_init;
  const LoadOptions allowed{
      .allow_missing = is_partial, .allow_extra = is_partial, .allow_misshapen = is_partial};
  const WeightOptions wanted{.new_head = has_new_head_, .new_adapters = true, .allowed = allowed};
  const LoadReport left_out = load_weights(*model_, file, wanted);
  const std::vector<Tensor> tensors = tensors_to_load(*model_, file, wanted);
  metadata_.training["init"] = text("weights with the checksum ", fingerprint_of(tensors, left_out));
  train_whole(left_out.missing);
  train_whole(left_out.misshapen);

  const auto note = [&](const std::vector<std::string>& names, std::string_view fate) {
    if (!names.empty()) data_.notes.push_back(text(file.name(), ": ", fate, ": ", join(names, ", ")));
  };
  note(left_out.missing, "missing, so they start afresh");
  note(left_out.misshapen, "of another shape, so they start afresh");
  note(left_out.extra, "not used");
}

// LoRA freezes all but the adapters, and a new head that stayed frozen would stay random.
void Job::train_whole(const std::vector<std::string>& tensors) const {
  if (model_->settings().lora_rank == 0) return;
  for (const std::string& name : tensors) {
    const Tensor tensor = model_->graph().find(name);
    const auto freezes_it = [&](const std::string& pattern) { return named_like(pattern)(tensor); };
    if (tensor.kind() == TensorKind::parameter)
      tensor.freeze(std::ranges::any_of(options_.freeze, freezes_it));
  }
}

void Job::set_up_training(bool fine_tunes) {
  const Graph& graph = model_->graph();
  tuning_ = std::make_shared<TrunkTuning>(*model_, options_, data_, has_new_head_);
  regimen_ = work_out(options_.recipe, model_->settings(), data_, fine_tunes, tuning_->trunk_case());
  if (data_.preprocessing.task == Task::embed) {
    const int64_t batch = std::min(regimen_.batch, data_.train->size());
    const auto note = note_on_negatives(batch, options_.recipe.accumulate, graph.options().replicas->size());
    if (note) data_.notes.push_back(*note);
  }
  trainer_.emplace(graph, loss(), regimen_.optimizer);
}

// For the checkpoints. Resuming compares it with theirs.
void Job::describe_run(const Metadata& start) {
  metadata_.model = model_->settings().to_map();
  metadata_.preprocessing = data_.preprocessing;
  metadata_.progress.data_fingerprint = data_.fingerprint;
  metadata_.training.merge(data_settings(options_, data_.preprocessing));
  // What a partial start trained beside its adapters is in these weights too, and in no base.
  if (had_partial_start(start) && ModelSettings::from_map(start.model).lora_rank != 0)
    metadata_.training[earlier_partial_start] = "on";
  metadata_.training.insert(regimen_.settings.begin(), regimen_.settings.end());
}

const Model& Job::model() const {
  moves_.check("a job");
  return *model_;
}

SharedDataset Job::samples_for_a_step() const {
  moves_.check("a job");
  return to_train_on(tuning_->first_samples(regimen_.batch * options_.recipe.accumulate, regimen_.batch));
}

SharedDataset Job::to_train_on(SharedDataset samples) const {
  const GraphOptions& graph = model_->graph().options();
  const SamplerOptions batches{.batch = regimen_.batch,
                               .accumulate = options_.recipe.accumulate,
                               .shuffle = options_.shuffle,
                               .seed = graph.seed,
                               .ranks = graph.replicas->size(),
                               .pads_as_whole_step = model_->settings().dropout > 0};
  return packed_if_it_pays(*model_, std::move(samples),
                           {.mode = Mode::train, .batches = batches, .steps = regimen_.steps});
}

LossFunction Job::loss() const { return task_loss(model(), data_.preprocessing, regimen_.label_smoothing); }

std::vector<std::string> Job::notes_on_precision() const {
  moves_.check("a job");
  ModelWork work = work_on(model(), *data_.train);
  work.trains = true;
  if (!tuning_->trunk_case().has_ready_features) {
    const int64_t step = std::min(regimen_.batch * options_.recipe.accumulate, data_.train->size());
    const double share_in_a_step = static_cast<double>(step) / static_cast<double>(data_.train->size());
    work.rows *= share_in_a_step * static_cast<double>(regimen_.steps);
  }
  return graft::notes_on_precision(model(), work);
}

// Sets the job up anew, if the run was begun by earlier rules than this job's.
void Job::follow_earlier_run(const std::string& run) {
  Communicator& ranks = *model_->graph().options().replicas;
  std::optional<Preprocessing> earlier;
  if (data_.preprocessing.revision != 0 && !resumes_on_a_table(options_))
    earlier = earlier_preprocessing(run, ranks);
  // An older Graft read no dropout from a language model's folder.
  const ModelSettings& settings = model_->settings();
  const bool has_folders_dropout = settings.is_language_model() && settings.dropout != options_.model.dropout;
  const bool gained_dropout = has_folders_dropout && ran_without_dropout(run, ranks);
  if (!earlier && !gained_dropout) return;

  JobOptions as_before = options_;
  if (earlier) as_before.data.preprocessing = earlier;
  if (gained_dropout) as_before.inherit_dropout = false;
  *this = Job(as_before);
}

FitResult Job::fit(FitOptions options) {
  moves_.check("a job");
  refuse_overwriting_start(options_.init, options);
  if (options.existing == ExistingRun::resume) follow_earlier_run(options.out);

  options.epochs = 0;
  options.steps = regimen_.steps;
  options.batch = regimen_.batch;
  options.accumulate = options_.recipe.accumulate;
  options.shuffle = options_.shuffle;
  const SharedDataset valid = packed_to_evaluate(*model_, tuning_->valid(), regimen_.batch);
  options.valid = valid;
  if (options.valid_every == 0) options.valid_every = regimen_.valid_every;
  options.final_check = Mode::eval;
  options.metadata = metadata_;
  options.class_names = data_.preprocessing.class_names;
  tuning_->add_hooks(options);
  return trainer_->fit(to_train_on(tuning_->train()), options);
}

}  // namespace graft
