#include <atomic>
#include <csignal>
#include <filesystem>
#include <iostream>

#include <unistd.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/progress.h"
#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/parallel/collectives.h"
#include "framework/parallel/world.h"
#include "models/train/earlier_preprocessing.h"

namespace graft::cli {
namespace {

namespace fs = std::filesystem;

std::atomic<int> stop_signal = 0;

void stop_at_signals() {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int caught) { stop_signal = caught; });
  std::signal(SIGPIPE,
              SIG_IGN);  // Ctrl-C also ends a `tee` that reads the progress, and the save must go on.
}

/// The highest N of the folders runs/KIND-N, or 0.
int64_t newest_run(const std::string& kind) {
  int64_t newest = 0;
  std::error_code no_runs;
  for (const fs::directory_entry& entry : fs::directory_iterator("runs", no_runs)) {
    const std::string name = entry.path().filename();
    const int32_t number = parse_number<int32_t>(name.substr(name.rfind('-') + 1)).value_or(0);
    if (name == text(kind, '-', number)) newest = std::max<int64_t>(newest, number);
  }
  return newest;
}

std::string choose_folder(const std::string& kind, bool resumes) {
  const auto folder = [&](int64_t number) { return text("runs/", kind, '-', number); };
  int64_t number = newest_run(kind);
  if (resumes && number > 0) return folder(number);
  // Making the folder claims it against a run that starts at the same moment.
  std::error_code error;
  while (!fs::create_directories(folder(++number), error)) {
    if (error) throw file_error(folder(number), "cannot make the run's folder: ", error.message());
  }
  return folder(number);
}

// Before the job is set up, since today's rules could refuse a table that an older run was trained on.
void keep_earlier_columns(TrainArguments& arguments) {
  FitOptions run = arguments.fit;
  if (run.out.empty()) run.out = text("runs/mlp-", newest_run("mlp"));
  const std::optional<Preprocessing> earlier = earlier_preprocessing(run, *world().ranks);
  if (earlier && !earlier->columns.empty()) arguments.job.data.preprocessing = earlier;
}

std::string job_text(const Job& job) {
  int64_t all = 0;
  int64_t trained = 0;
  for (const Tensor& parameter : job.model().graph().parameters()) {
    all += std::ssize(parameter.floats());
    if (!parameter.is_frozen()) trained += std::ssize(parameter.floats());
  }
  const Data& data = job.data();
  const int ranks = job.model().graph().options().replicas->size();
  const int threads = job.model().graph().options().threads;
  return text(job.model().settings().kind, ": ", trained < all ? text(trained, " of ") : "", all,
              " parameters, ", data.train->size(), " samples to train on and ",
              data.valid ? data.valid->size() : 0, " to validate, batches of ", job.regimen().batch, ", ",
              ranks > 1 ? text(ranks, " ranks of ") : "", threads, threads == 1 ? " thread" : " threads");
}

std::string start_text(const FitOptions& fit, int64_t done, int64_t steps) {
  if (done == steps) return text("The run in ", fit.out, " has already finished");
  if (done > 0) return text("Resuming ", fit.out, " after step ", done, " of ", steps);
  return text(fit.existing == ExistingRun::resume ? "Nothing to resume yet. " : "", "Training for ", steps,
              " steps into ", fit.out);
}

void print_result(const FitResult& result, const std::string& out) {
  std::cout << (result.ending == Ending::stopped_early ? "Stopped early after " : "Trained for ")
            << result.steps << " steps in " << duration_text(result.seconds) << ": training loss "
            << rounded(result.train_loss) << '\n';
  const fs::path folder(out);
  const auto print_checkpoint = [&](const char* name, int64_t step, const Scores& scores) {
    std::cout << (folder / name).string() << ": step " << step
              << (scores.empty() ? "" : ", validation " + scores_text(scores)) << '\n';
  };
  print_checkpoint("last.ckpt", result.steps, result.valid);
  if (!result.best.empty()) print_checkpoint("best.ckpt", result.best_step, result.best);
}

FitResult fit_with_progress(Job& job, FitOptions fit) {
  ProgressDisplay display;
  fit.on_start = [&](int64_t done, int64_t steps) {
    say(job_text(job) + '\n' + start_text(fit, done, steps));
  };
  if (is_first_rank()) {
    fit.on_step = std::bind_front(&ProgressDisplay::show_step, &display);
    fit.on_validation = std::bind_front(&ProgressDisplay::show_validation, &display);
  }
  fit.should_stop = [] { return stop_signal != 0; };
  stop_at_signals();
  return job.fit(fit);
}

}  // namespace

int train(TrainArguments arguments) {
  if (!arguments.job.data.target.empty()) keep_earlier_columns(arguments);
  Job job(arguments.job);
  say_notes(job.data());
  FitOptions& fit = arguments.fit;
  const bool names_folder = !fit.out.empty();
  if (!names_folder && is_first_rank())
    fit.out = choose_folder(job.model().settings().kind, fit.existing == ExistingRun::resume);
  broadcast(*job.model().graph().options().replicas, fit.out);

  FitResult result;
  try {
    result = fit_with_progress(job, fit);
  } catch (...) {
    if (!names_folder) ::rmdir(fit.out.c_str());  // Only if it is still empty.
    throw;
  }
  if (result.skipped_steps > 0)
    say(text("warning: ", result.skipped_steps, " of ", result.steps,
             " steps were skipped, as their gradients were not finite"));
  if (result.ending == Ending::interrupted) {
    say(text("Stopped after step ", result.steps, ", and saved. To go on, run the same command with --resume",
             names_folder ? "" : " --out " + shell_word(fit.out),
             fit.existing == ExistingRun::overwrite ? " in place of --overwrite" : ""));
    return 128 + stop_signal;
  }
  if (is_first_rank()) print_result(result, fit.out);
  return 0;
}

}  // namespace graft::cli
