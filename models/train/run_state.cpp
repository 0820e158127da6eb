#include "models/train/run_state.h"

#include <string_view>

namespace graft {
namespace {

// The members for which `Progress` has none of its own, and which go among its figures.
template <class State, class Visit>
void for_each_figure(State& state, const Visit& visit) {
  visit("skipped_steps", state.skipped_steps);
  visit("train_loss", state.train_loss);
  visit("best_step", state.best_step);
  visit("unlogged_loss", state.unlogged_loss);
  visit("unlogged_steps", state.unlogged_steps);
}

template <class Choice, class Visit>
void for_each_memory_figure(Choice& choice, const Visit& visit) {
  visit("memory.limit", choice.limit);
  visit("memory.ranks", choice.ranks);
  visit("memory.room", choice.room);
  visit("memory.train_part", choice.train_part);
  visit("memory.valid_part", choice.valid_part);
}

Scores scores_under(std::string_view prefix, const Progress& progress) {
  Scores scores;
  for (const auto& [name, value] : progress.figures) {
    if (name.starts_with(prefix)) scores[name.substr(prefix.size())] = value;
  }
  return scores;
}

const char* ending_text(Ending ending) {
  switch (ending) {
    case Ending::stopped_early:
      return "stopped early";
    case Ending::interrupted:
      return "interrupted";
    case Ending::finished:
      break;
  }
  return "finished";
}

}  // namespace

void RunState::store(Progress& progress) const {
  progress.step = steps;
  progress.seconds = seconds;
  progress.validations_since_best = validations_since_best;
  if (!best.empty()) progress.best_validation = best.at("loss");
  const auto put = [&](const char* name, auto value) { progress.figures[name] = value; };
  for_each_figure(*this, put);
  if (memory.limit > 0) for_each_memory_figure(memory, put);
  for (const auto& [name, score] : valid) progress.figures["valid." + name] = score;
  for (const auto& [name, score] : best) progress.figures["best." + name] = score;
}

RunState RunState::restore(const Progress& progress) {
  RunState state;
  state.steps = progress.step;
  state.seconds = progress.seconds;
  state.validations_since_best = progress.validations_since_best;
  const auto get = [&](const char* name, auto& value) {
    if (progress.figures.contains(name)) value = progress.figures.at(name);
  };
  for_each_figure(state, get);
  for_each_memory_figure(state.memory, get);
  state.valid = scores_under("valid.", progress);
  state.best = scores_under("best.", progress);
  return state;
}

void add_scores(JsonObject& object, const std::string& prefix, const Scores& scores) {
  for (const auto& [name, score] : scores) object.emplace_back(prefix + name, score);
}

JsonObject summary_of(const FitResult& result, const GraphOptions& graph) {
  JsonObject summary{
      {"ending", ending_text(result.ending)},     {"steps", result.steps},
      {"skipped_steps", result.skipped_steps},    {"seconds", result.seconds},
      {"ranks", int64_t{graph.replicas->size()}}, {"precision", std::string(to_string(graph.precision))},
      {"train_loss", result.train_loss}};
  add_scores(summary, "valid_", result.valid);
  if (!result.best.empty()) summary.emplace_back("best_step", result.best_step);
  add_scores(summary, "best_valid_", result.best);
  return summary;
}

}  // namespace graft
