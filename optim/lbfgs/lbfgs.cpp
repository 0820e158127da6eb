#include "optim/lbfgs.h"

#include "framework/base/standard_floats.h"
#include "optim/detail/optimizer_settings.h"
#include "optim/lbfgs/compiled_loss.h"
#include "optim/lbfgs/history.h"
#include "optim/lbfgs/line_search.h"
#include "optim/option_checks.h"

namespace graft {
namespace quasi_newton {
namespace {

constexpr const char* optimizer_name = "lbfgs";

LbfgsOptions checked(LbfgsOptions options) {
  const OptionChecks checks(optimizer_name);
  if (!std::isfinite(options.lr) || options.lr <= 0)
    checks.fail(text("lr must be more than 0, not ", options.lr));
  checks.at_least("max_iter", options.max_iter, 1);
  // The first evaluation is that of the weights as they are.
  if (options.max_eval) checks.at_least("max_eval", *options.max_eval, 2);
  checks.at_least("tolerance_grad", options.tolerance_grad, 0);
  checks.at_least("tolerance_change", options.tolerance_change, 0);
  checks.at_least("history_size", options.history_size, 1);
  return options;
}

int64_t evaluation_limit(const LbfgsOptions& options) {
  if (options.max_eval) return *options.max_eval;
  // PyTorch's rule alone would leave a call of one or two iterations no room to search.
  constexpr int64_t least = 25;
  return std::max(int64_t{options.max_iter} * 5 / 4, least);
}

// One call of `Lbfgs::step`.
class Descent {
 public:
  Descent(const LbfgsOptions& options, CompiledLoss& loss, History& history, Bindings bindings, Point start)
      : options_(options), loss_(loss), history_(history), bindings_(bindings), point_(std::move(start)) {
    progress_ = {.first_loss = point_.loss,
                 .loss = point_.loss,
                 .largest_grad = largest_magnitude(point_.gradient),
                 .evaluations = 1};
  }

  LbfgsReport run(const Lbfgs::Callback& callback) {
    const LbfgsStop stop = iterate(callback);
    return {progress_, stop};
  }

 private:
  LbfgsStop iterate(const Lbfgs::Callback& callback) {
    std::optional<LbfgsStop> standstill;
    while (true) {
      if (progress_.largest_grad <= options_.tolerance_grad) return LbfgsStop::small_gradient;
      if (standstill) return *standstill;
      if (progress_.iterations == options_.max_iter) return LbfgsStop::iteration_limit;
      if (evaluations_left() == 0) return LbfgsStop::evaluation_limit;

      const bool is_straight_downhill = history_.empty();
      SearchResult found = search();
      const bool has_stalled = !found.point || is_small_change(*found.point);
      if (found.point) accept(std::move(*found.point), found.is_complete);
      loss_.settle(point_.weights);
      if (found.point && callback && !callback(progress_)) return LbfgsStop::callback;

      if (!has_stalled) continue;
      if (found.is_complete) {
        standstill = LbfgsStop::small_change;
      } else if (evaluations_left() == 0) {
        standstill = LbfgsStop::evaluation_limit;
      } else if (is_straight_downhill) {
        standstill = LbfgsStop::no_progress;
      } else {
        history_.clear();  // It may have misled the search.
      }
    }
  }

  int64_t evaluations_left() const { return evaluation_limit(options_) - progress_.evaluations; }

  SearchResult search() {
    const Direction direction = history_.direction(point_.gradient);
    // A bare gradient says nothing of how far to go, so it moves the weights by at most `lr` in all.
    const double caution = history_.empty() ? std::min(1.0, 1 / sum_of_magnitudes(point_.gradient)) : 1;
    const Line line{.start = point_, .direction = direction, .first_length = caution * options_.lr};
    try {
      return search_line(line, evaluations_left(), [&](Floats weights) { return trial(std::move(weights)); });
    } catch (...) {
      loss_.settle(point_.weights);
      throw;
    }
  }

  Point trial(Floats weights) {
    Point point = loss_.try_weights(std::move(weights), bindings_);
    ++progress_.evaluations;
    if (!point.is_finite()) ++progress_.not_finite;
    return point;
  }

  bool is_small_change(const Point& next) const {
    return point_.loss - next.loss <= options_.tolerance_change ||
           largest_magnitude(difference(next.weights, point_.weights)) <= options_.tolerance_change;
  }

  void accept(Point next, bool is_complete) {
    history_.add(point_, next);
    point_ = std::move(next);
    progress_.loss = point_.loss;
    progress_.largest_grad = largest_magnitude(point_.gradient);
    ++progress_.iterations;
    if (!is_complete) ++progress_.incomplete_searches;
  }

  const LbfgsOptions& options_;
  CompiledLoss& loss_;
  History& history_;
  Bindings bindings_;
  Point point_;  ///< Of the last iteration.
  LbfgsProgress progress_;
};

[[noreturn]] void refuse_start(const Tensor& loss, const Point& start) {
  std::string fault = text('\'', loss.name(), "' is ", start.loss);
  if (std::isfinite(start.loss)) {
    fault = text(are_finite(start.weights) ? "the gradient" : "a weight", " of '", loss.name(),
                 "' is not finite");
  }
  OptionChecks(optimizer_name)
      .fail(fault + " before the first iteration. Look for NaN and infinity in the data and the weights");
}

}  // namespace
}  // namespace quasi_newton

std::string to_string(LbfgsStop stop) {
  switch (stop) {
    case LbfgsStop::small_gradient:
      return "the gradient is within tolerance_grad";
    case LbfgsStop::small_change:
      return "the last change is within tolerance_change";
    case LbfgsStop::no_progress:
      return "the line search makes no more progress";
    case LbfgsStop::iteration_limit:
      return "max_iter is reached";
    case LbfgsStop::evaluation_limit:
      return "max_eval is reached";
    case LbfgsStop::callback:
      return "the callback asked to stop";
  }
  return "unknown";
}

struct Lbfgs::State {
  Tensor loss;
  Options options;
  quasi_newton::History history;
  std::optional<quasi_newton::CompiledLoss> compiled;  ///< By the first step.

  std::vector<Tensor> trained() const {
    return detail::parameters_to_train(quasi_newton::optimizer_name, loss, options.only);
  }
};

Lbfgs::Lbfgs(const Tensor& loss, Options options) {
  options = quasi_newton::checked(std::move(options));
  const quasi_newton::History history(options.history_size);
  state_ = std::make_unique<State>(State{.loss = loss, .options = std::move(options), .history = history});
  state_->trained();  // Throws if there are none.
}

Lbfgs::Lbfgs(Lbfgs&&) noexcept = default;
Lbfgs& Lbfgs::operator=(Lbfgs&&) noexcept = default;
Lbfgs::~Lbfgs() = default;

Lbfgs::State& Lbfgs::state() const {
  if (state_ == nullptr) throw Error("an optimizer is used after it was moved from");
  return *state_;
}

LbfgsReport Lbfgs::step(Bindings bindings, const Callback& callback) {
  const StandardFloats standard;  // A trial may overflow, which must not trap.
  State& state = this->state();
  if (!state.compiled || state.compiled->is_outdated()) {
    state.compiled.emplace(state.loss, state.trained());
    state.history.clear();
  }
  quasi_newton::Point start = state.compiled->begin(bindings);
  if (!start.is_finite()) quasi_newton::refuse_start(state.loss, start);
  quasi_newton::Descent descent(state.options, *state.compiled, state.history, bindings, std::move(start));
  return descent.run(callback);
}

void Lbfgs::reset() { state().history.clear(); }

std::vector<Tensor> Lbfgs::parameters() const {
  return detail::picked_by(state().options.only, parameters_of(state().loss));
}

}  // namespace graft
