#include "models/train/run_folder.h"

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>

#include "framework/base/parse_number.h"
#include "framework/io/atomic_file.h"
#include "framework/io/file_error.h"
#include "framework/io/save.h"
#include "models/train/confusion_picture.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view best_name = "best.ckpt";
constexpr std::string_view metrics_name = "metrics.jsonl";
constexpr std::string_view summary_name = "summary.json";
constexpr std::string_view curve_name = "loss.svg";
constexpr std::string_view confusion_name = "confusion.svg";
// A new run's first checkpoint, until it replaces the run that it overwrites.
constexpr std::string_view waiting_name = "last.ckpt.new";

int open_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw file_error(path, "cannot make the run's folder: ", error.message());
  return ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool is_result(std::string_view name) {
  const bool is_event_log = name.starts_with("events.out.tfevents.") && name.ends_with(".graft");
  return is_event_log || name == best_name || name == metrics_name || name == summary_name ||
         name == curve_name || name == confusion_name;
}

double number_in(std::string_view written) { return parse_number<double>(written).value_or(NAN); }

// A kill or a power cut may have left a line unfinished.
Settings figures_in(const std::string& line) {
  try {
    return read_json_object(line, metrics_name);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

RunFolder::RunFolder(const std::string& path, ExistingRun existing) : path_(path), lock_(open_folder(path)) {
  if (!lock_.is_open()) throw os_error(path, "open");
  if (::flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw file_error(path, "another process is training in this folder");

  const bool has_checkpoint = fs::exists(last_checkpoint());
  resumes_ = has_checkpoint && existing == ExistingRun::resume;
  if (resumes_ || existing == ExistingRun::overwrite) return;
  if (has_checkpoint)
    throw file_error(path, "already holds a run; resume it, overwrite it, or name another folder");
  if (!results().empty())
    throw file_error(
        path, "holds a run's results, but no last.ckpt to resume; overwrite them, or name another folder");
}

RunFolder::~RunFolder() { ::unlink(file(waiting_name).c_str()); }

std::vector<std::string> RunFolder::results() const {
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    if (is_result(entry.path().filename().string())) paths.push_back(entry.path());
  }
  return paths;
}

void RunFolder::start(const Graph& graph, const Metadata& metadata) {
  holds_old_run_ = fs::exists(last_checkpoint()) || !results().empty();
  const std::string path = holds_old_run_ ? file(waiting_name) : last_checkpoint();
  save(training_tensors(graph), path, metadata);
}

void RunFolder::replace_old_run() {
  if (!std::exchange(holds_old_run_, false)) return;
  if (::rename(file(waiting_name).c_str(), last_checkpoint().c_str()) != 0)
    throw os_error(last_checkpoint(), "replace");
  for (const std::string& path : results()) {
    if (::unlink(path.c_str()) != 0) throw os_error(path, "remove");
  }
}

void RunFolder::rewind(int64_t step) {
  std::ifstream before(file(metrics_name));
  write_atomically(file(metrics_name), [&](std::ostream& kept) {
    for (std::string line; std::getline(before, line);) {
      Settings figures = figures_in(line);
      const double logged_step = number_in(figures["step"]);
      if (std::isnan(logged_step) || logged_step < 0 || logged_step > step) continue;
      kept << line << '\n';
      for (const auto& [name, written] : figures) plot(std::llround(logged_step), name, number_in(written));
    }
  });
}

void RunFolder::log(int64_t step, JsonObject figures) {
  replace_old_run();
  if (!events_) events_.emplace(path_, step);
  for (const auto& [name, figure] : figures) {
    if (const double* value = std::get_if<double>(&figure)) {
      events_->add(name, step, *value);
      plot(step, name, *value);
    }
  }
  figures.emplace(figures.begin(), "step", step);
  std::ofstream metrics(file(metrics_name), std::ios::app);
  metrics << json_text(figures) << '\n';
  if (!metrics.flush()) throw os_error(file(metrics_name), "write");
}

void RunFolder::plot(int64_t step, std::string_view figure, double value) {
  if (figure != "loss" && figure != "valid_loss") return;
  Curve& curve = figure == "loss" ? train_curve_ : valid_curve_;
  curve.points.push_back({step, static_cast<float>(value)});
}

void RunFolder::save_last(const Graph& graph, const Metadata& metadata) {
  replace_old_run();
  save(training_tensors(graph), last_checkpoint(), metadata);
}

void RunFolder::save_best(const Graph& graph, const Metadata& metadata) {
  replace_old_run();
  save(graph, file(best_name), metadata);
}

void RunFolder::draw_confusion(const ClassReport& report) {
  replace_old_run();
  write_atomically(file(confusion_name), [&](std::ostream& out) { out << confusion_svg(report); });
}

void RunFolder::finish(const JsonObject& summary) {
  replace_old_run();
  std::vector<Curve> curves{train_curve_};
  if (!valid_curve_.points.empty()) curves.push_back(valid_curve_);
  write_loss_curve(file(curve_name), curves);
  write_atomically(file(summary_name), [&](std::ostream& out) { out << json_text(summary) << '\n'; });
}

}  // namespace graft
