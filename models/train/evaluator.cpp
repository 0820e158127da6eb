#include "models/train/evaluator.h"

#include <algorithm>
#include <cmath>

#include "framework/parallel/collectives.h"
#include "models/train/announce_batches.h"
#include "models/train/row_collector.h"
#include "models/train/sampler.h"
#include "optim/detail/ratio.h"
#include "optim/unused_scope.h"

namespace graft {

double Evaluator::Figure::whole() const {
  if (kind == Kind::undivided) return sum;
  if (counted != 0) return sum / counted;
  return kind == Kind::mean ? 0 : NAN;  // A cross-entropy of no labels is 0.
}

Evaluator::Evaluator(const Graph& graph, const LossFunction& loss, const std::vector<Field>& fields)
    : Evaluator(graph, Inputs(graph, fields), build_objective(loss, Inputs(graph, fields), Mode::eval)) {}

Evaluator::Evaluator(const Graph& graph, Inputs inputs, Objective objective)
    : inputs_(std::move(inputs)),
      objective_(std::move(objective)),
      split_(objective_.loss),
      terms_(terms_of_loss()),
      totals_(totals_of_objective()),
      routine_(graph.compile({.round_sizes = false}, forward_code())) {
  if (!split_.is_one_term()) join_ = compile_join(graph);
}

Evaluator::Join Evaluator::compile_join(const Graph& graph) const {
  const Scope scope = unused_scope(graph, "evaluator", "term0");
  std::vector<Tensor> values(terms_.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = scope.state(text("term", i), {}, {.saved = Saved::never});
  }
  const Tensor loss = split_.joined(values);
  return {.terms = values, .loss = loss, .routine = graph.compile(loss)};
}

std::vector<Evaluator::Figure> Evaluator::terms_of_loss() const {
  std::vector<Figure> figures;
  for (const SplitLoss::Term& term : split_.terms()) {
    const bool has_given_count = objective_.count && term.takes_given_count;
    const Tensor& count = has_given_count ? objective_.count : term.count;
    const Figure::Kind kind = count ? Figure::Kind::mean : Figure::Kind::undivided;
    figures.push_back({.value = term.value, .count = count, .kind = kind});
  }
  return figures;
}

Evaluator::Figure Evaluator::figure_of_total(const std::string& name, const Tensor& total) const {
  const SplitLoss split(total);

  // mean(errors)
  const SplitLoss::Term& first = split.terms().front();
  if (split.is_one_term() && first.count && !first.takes_given_count) {
    return {.value = total, .count = first.count, .kind = Figure::Kind::mean};
  }

  // sum(hits) / sum(chances)
  if (const auto ratio = detail::as_ratio(total, split)) {
    return {.value = ratio->sum, .count = ratio->count, .kind = Figure::Kind::total};
  }

  // mean(a) * mean(b)
  const auto is_mean = [](const SplitLoss::Term& term) { return static_cast<bool>(term.count); };
  if (!split.is_one_term() && std::ranges::all_of(split.terms(), is_mean)) {
    throw Error(text("the total '", name,
                     "' is a formula of means, and cannot be added up over batches; make each mean a total, "
                     "and apply the formula to the scores"));
  }

  // sum(hits)
  const Tensor count = objective_.count ? objective_.count : labels_counted_by(objective_.loss, total);
  return {.value = total, .count = count, .kind = Figure::Kind::total};
}

std::map<std::string, Evaluator::Figure> Evaluator::totals_of_objective() const {
  std::map<std::string, Figure> figures;
  for (const auto& [name, total] : objective_.totals) figures[name] = figure_of_total(name, total);
  return figures;
}

Code Evaluator::forward_code() const {
  std::vector<Code> parts;
  const auto compute = [&](const Figure& figure) {
    parts.emplace_back(figure.value);
    if (figure.count) parts.emplace_back(figure.count);
  };
  for (const Figure& term : terms_) compute(term);
  for (const auto& [name, total] : totals_) compute(total);
  if (objective_.count) parts.emplace_back(objective_.count);
  for (const auto& [name, rows] : objective_.collected) parts.emplace_back(rows);
  parts.push_back(undo_state(objective_.loss));  // Measuring moves no running statistic, in any mode.
  return sequence(parts);
}

std::vector<Evaluator::Figure*> Evaluator::figures() {
  std::vector<Figure*> all;
  for (Figure& term : terms_) all.push_back(&term);
  for (auto& [name, total] : totals_) all.push_back(&total);
  return all;
}

void Evaluator::start() {
  moves_.check("an evaluator");
  count_ = 0;
  for (Figure* figure : figures()) {
    figure->sum = 0;
    figure->counted = 0;
  }
}

void Evaluator::take(const Batch& batch) {
  routine_.run(inputs_.bind(batch));
  const auto count_in = [&](const Tensor& count) {
    return count ? routine_.item(count) : static_cast<double>(batch.size());
  };
  const double size = count_in(objective_.count);
  if (size == 0) return;
  count_ += size;
  for (Figure* figure : figures()) {
    const double count = count_in(figure->count);
    const double weight = figure->kind == Figure::Kind::mean ? count : 1;
    // The mean of nothing may be NaN, which a weight of 0 would not cancel.
    if (weight != 0) figure->sum += weight * routine_.item(figure->value);
    figure->counted += count;
  }
}

Scores Evaluator::finish(Communicator& ranks) {
  count_ = sum_over_ranks(ranks, count_);
  for (Figure* figure : figures()) {
    figure->sum = sum_over_ranks(ranks, figure->sum);
    figure->counted = sum_over_ranks(ranks, figure->counted);
  }
  Scores scores;
  scores["loss"] = count_ == 0 ? NAN : joined_loss() * objective_.unit;
  for (const auto& [name, total] : totals_) scores[name] = total.whole();
  return scores;
}

double Evaluator::joined_loss() {
  if (!join_) return terms_.front().whole();
  for (size_t i = 0; i < terms_.size(); ++i) join_->terms[i].fill(terms_[i].whole());
  join_->routine.run();
  return join_->routine.item(join_->loss);
}

bool Evaluator::has_finite_loss(Sampler& sampler, int64_t step, Communicator& ranks) {
  start();
  sampler.for_each_batch(step, [&](const Batch& batch, int64_t /*first*/) { take(batch); });
  const double loss = finish(ranks).at("loss");
  return count_ == 0 || std::isfinite(loss);
}

// A loss whose samples affect each other is defined batch by batch, as in training. Only ranks cut a batch.
void Evaluator::check(const Communicator& ranks) const {
  if (objective_.count || ranks.size() == 1) return;
  split_.require_splittable("evaluate it on one rank, or set Objective::count to what it is the mean over");
}

BatchMemory Evaluator::prepare(const Dataset& data, int64_t batch, const Communicator& ranks) {
  const int64_t share = Sampler(data, {.batch = batch, .ranks = ranks.size()}).largest_share();
  BatchMemory memory = fit_in_memory({.graph = objective_.loss.graph(),
                                      .data = data,
                                      .samples = share,
                                      .inputs = inputs_,
                                      .routine = [&](bool /*for_parts*/) -> Routine& { return routine_; },
                                      .objective = &objective_,
                                      .purpose = BatchPurpose::validate});
  part_size_ = memory.samples < share ? std::optional(memory.samples) : std::nullopt;
  return memory;
}

Scores Evaluator::run(const Dataset& data, int64_t batch) {
  moves_.check("an evaluator");
  const Graph graph = objective_.loss.graph();
  if (graph.options().memory > 0) {
    BatchMemory memory = prepare(data, batch, *local_replicas(1).front());
    memory.purpose = BatchPurpose::apply;
    require_fit(graph, memory);
  }
  return run(data, batch, *local_replicas(1).front());
}

Scores Evaluator::run(const Dataset& data, int64_t batch, Communicator& ranks) {
  Sampler sampler(data, {.batch = batch, .rank = ranks.rank(), .ranks = ranks.size(), .any_order = true});
  if (part_size_) sampler.cut_into_parts(*part_size_);
  check(ranks);
  announce_batches(routine_, inputs_, sampler, 0, sampler.steps_per_epoch());
  start();
  collected_.clear();
  RowCollector collector(objective_.collected);
  sampler.for_each_batch([&](const Batch& samples) {
    take(samples);
    collector.take(routine_);
  });
  Scores scores = finish(ranks);
  collected_ = collector.finish(ranks);
  if (!objective_.score_collected) return scores;
  for (const auto& [name, score] : objective_.score_collected(collected_)) scores[name] = score;
  return scores;
}

}  // namespace graft
