#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <functional>
#include <iostream>
#include <optional>

#include <unistd.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/progress.h"
#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/parallel/collectives.h"
#include "models/families/family.h"
#include "models/train/earlier_run.h"

namespace graft::cli {
namespace {

namespace fs = std::filesystem;

// As a shell reports a process that a signal has ended: this plus the signal's number.
constexpr int status_before_signals = 128;

std::atomic<int> stop_signal = 0;

void stop_at_signals() {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int caught) { stop_signal = caught; });
  // Ctrl-C also ends a `tee` that reads the progress, and the save must go on.
  std::signal(SIGPIPE, SIG_IGN);
}

std::string numbered_folder(const std::string& kind, int64_t number) {
  return text("runs/", kind, '-', number);
}

/// The highest N of the folders runs/KIND-N, or 0.
int64_t newest_run(const std::string& kind) {
  int64_t newest = 0;
  std::error_code no_runs;
  for (const fs::directory_entry& entry : fs::directory_iterator("runs", no_runs)) {
    const std::string path = entry.path();
    const std::string digits = path.substr(path.rfind('-') + 1);
    const int64_t number = parse_number<int32_t>(digits).value_or(0);
    if (path == numbered_folder(kind, number)) newest = std::max(newest, number);
  }
  return newest;
}

std::string choose_folder(const std::string& kind, ExistingRun existing) {
  const int64_t newest = newest_run(kind);
  if (existing == ExistingRun::resume && newest > 0) return numbered_folder(kind, newest);
  // Making the folder claims it against a run that starts at the same moment.
  for (int64_t number = newest + 1;; ++number) {
    std::string folder = numbered_folder(kind, number);
    std::error_code error;
    if (fs::create_directories(folder, error)) return folder;
    if (error) throw file_error(folder, "cannot make the run's folder: ", error.message());
  }
}

// Only a job on a table looks at it, so a model that is not named is the one for rows.
std::string run_to_resume(const TrainArguments& arguments) {
  if (arguments.fit.existing != ExistingRun::resume) return "";
  if (!arguments.fit.out.empty()) return arguments.fit.out;
  const std::string& named = arguments.job.model.kind;
  const std::string& kind = named.empty() ? default_family(SampleKind::numbers).name : named;
  return numbered_folder(kind, newest_run(kind));
}

// "1000 parameters", or "10 of 1000 parameters" if the others are frozen.
std::string parameters_text(const Graph& graph) {
  int64_t all = 0;
  int64_t trained = 0;
  for (const Tensor& parameter : graph.parameters()) {
    const int64_t numbers = parameter.shape().elements().number();
    all += numbers;
    if (!parameter.is_frozen()) trained += numbers;
  }
  return trained < all ? text(trained, " of ", all, " parameters") : text(all, " parameters");
}

std::string threads_text(const GraphOptions& options) {
  const int ranks = options.replicas->size();
  const std::string threads = text(options.threads, options.threads == 1 ? " thread" : " threads");
  return ranks > 1 ? text(ranks, " ranks of ", threads) : threads;
}

std::string job_text(const Job& job) {
  const Graph& graph = job.model().graph();
  const Data& data = job.data();
  const int64_t held_out = data.valid ? data.valid->size() : 0;
  const std::string samples = text(data.train->size(), " samples to train on and ", held_out, " to validate");
  const Precision precision = graph.options().precision;
  const std::string narrow = precision == Precision::f32 ? "" : text(", in ", to_string(precision));
  return text(job.model().settings().kind, ": ", parameters_text(graph), ", ", samples, ", batches of ",
              job.regimen().batch, ", ", threads_text(graph.options()), narrow);
}

std::string start_text(const FitOptions& fit, int64_t done, int64_t steps) {
  if (done == steps) return text("The run in ", fit.out, " has already finished");
  if (done > 0) return text("Resuming ", fit.out, " after step ", done, " of ", steps);
  const char* const preface = fit.existing == ExistingRun::resume ? "Nothing to resume yet. " : "";
  return text(preface, "Training for ", steps, " steps into ", fit.out);
}

void print_checkpoint(const fs::path& path, int64_t step, const Scores& scores) {
  std::cout << path.string() << ": step " << step;
  if (!scores.empty()) std::cout << ", validation " << scores_text(scores);
  std::cout << '\n';
}

void print_result(const FitResult& result, const fs::path& folder) {
  const char* const ending = result.ending == Ending::stopped_early ? "Stopped early after " : "Trained for ";
  std::cout << ending << result.steps << " steps in " << duration_text(result.seconds) << ": training loss "
            << rounded(result.train_loss) << '\n';
  print_checkpoint(folder / "last.ckpt", result.steps, result.valid);
  if (!result.best.empty()) print_checkpoint(folder / "best.ckpt", result.best_step, result.best);
}

FitResult fit_with_progress(Job& job, FitOptions fit) {
  ProgressDisplay display;
  fit.on_start = [&](int64_t done, int64_t steps) {
    say(job_text(job) + '\n' + start_text(fit, done, steps));
    const Preprocessing& data = job.data().preprocessing;
    display.start(data.task == Task::next_token ? data.input_dims[0] : 0);
  };
  if (is_first_rank()) {
    fit.on_step = std::bind_front(&ProgressDisplay::show_step, &display);
    fit.on_validation = std::bind_front(&ProgressDisplay::show_validation, &display);
  }
  fit.should_stop = [] { return stop_signal != 0; };
  // Until then there is nothing to save, and features may take long to compute.
  fit.prepare = [](bool /*resumes*/) { stop_at_signals(); };
  return job.fit(fit);
}

}  // namespace

int train(TrainArguments arguments) {
  arguments.job.run_to_resume = run_to_resume(arguments);
  std::optional<Job> job(std::in_place, arguments.job);
  say_notes(job->data());
  const std::shared_ptr<Communicator> ranks = job->model().graph().options().replicas;

  FitOptions& fit = arguments.fit;
  const bool names_folder = !fit.out.empty();
  if (!names_folder && is_first_rank()) fit.out = choose_folder(job->model().settings().kind, fit.existing);
  broadcast(*ranks, fit.out);

  // Only now is the folder known, as its name can depend on the model.
  if (fit.existing == ExistingRun::resume && !arguments.names_precision) {
    arguments.job.graph.precision = precision_of_run(fit.out, *ranks);
    if (arguments.job.graph.precision != Precision::f32) job.emplace(arguments.job);
  }

  // Before a frozen trunk's features take their time. A run that has begun cannot change its precision.
  std::error_code unreadable;
  const bool has_begun =
      fit.existing == ExistingRun::resume && fs::exists(fs::path(fit.out) / "last.ckpt", unreadable);
  if (!has_begun) say_notes(job->notes_on_precision());

  FitResult result;
  try {
    result = fit_with_progress(*job, fit);
  } catch (...) {
    if (!names_folder) ::rmdir(fit.out.c_str());  // Only if it is still empty.
    throw;
  }
  if (result.skipped_steps > 0)
    say(text("warning: ", result.skipped_steps, " of ", result.steps,
             " steps were skipped, as their gradients were not finite"));
  if (result.ending == Ending::interrupted) {
    std::string flags = "--resume";
    if (!names_folder) flags += " --out " + shell_word(fit.out);
    if (fit.existing == ExistingRun::overwrite) flags += " in place of --overwrite";
    say(text("Stopped after step ", result.steps, ", and saved. To go on, run the same command with ",
             flags));
    return status_before_signals + stop_signal;
  }
  if (is_first_rank()) print_result(result, fit.out);
  return 0;
}

}  // namespace graft::cli
