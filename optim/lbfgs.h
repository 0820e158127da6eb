#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "optim/groups.h"

namespace graft {

/// The names and defaults of `torch.optim.LBFGS`. The limits hold for each call of `Lbfgs::step`.
struct LbfgsOptions {
  double lr = 1;  ///< The length that each line search tries first, as a multiple of the direction.
  int max_iter = 20;
  /// Never exceeded. If left out, 5/4 of `max_iter`, but at least 25.
  std::optional<int> max_eval;
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  int history_size = 100;  ///< Each remembered iteration takes twice the memory of the trained weights.
  /// Which of the loss's parameters to train. If empty, all that are not frozen.
  ParameterFilter only;
};

/// Why `Lbfgs::step` returned.
enum class LbfgsStop : uint8_t {
  small_gradient,    ///< No element of the gradient is larger than `tolerance_grad`.
  small_change,      ///< An iteration changed the loss, or every weight, by at most `tolerance_change`.
  no_progress,       ///< A line search failed even straight downhill, as it does at the limit of f32.
  iteration_limit,   ///< `max_iter`
  evaluation_limit,  ///< `max_eval`
  callback,          ///< It returned false.
};

/// In words, such as "the gradient is within tolerance_grad".
std::string to_string(LbfgsStop stop);

/// How far one call of `Lbfgs::step` has come.
struct LbfgsProgress {
  double first_loss = 0;    ///< Before the call.
  double loss = 0;          ///< At the weights as they are now.
  double largest_grad = 0;  ///< The largest magnitude in the gradient there.
  int64_t iterations = 0;
  int64_t evaluations = 0;  ///< Of the loss with its gradient.
  /// Evaluations that gave NaN or infinity, from which the line search stepped back.
  int64_t not_finite = 0;
  /// Iterations that lowered the loss enough, but whose search ended without the curvature condition.
  int64_t incomplete_searches = 0;
};

struct LbfgsReport : LbfgsProgress {
  LbfgsStop stop = LbfgsStop::iteration_limit;
};

/// Limited-memory BFGS with a strong Wolfe line search, for a smooth loss over one fixed batch.
///
///     Lbfgs lbfgs(loss, {.max_iter = 500});
///     LbfgsReport report = lbfgs.step({{x, points}, {y, values}});
///
/// It evaluates the loss as often as it needs, so it runs a routine of its own and has no `update()`. Its
/// history lasts from call to call. That is not in the graph, and so in no checkpoint.
class Lbfgs {
 public:
  using Options = LbfgsOptions;
  /// Called after each iteration, with the new weights in the graph. Returns whether to go on.
  using Callback = std::function<bool(const LbfgsProgress&)>;

  /// Throws if there is no parameter to train.
  explicit Lbfgs(const Tensor& loss, Options options = {});
  Lbfgs(Lbfgs&&) noexcept;
  Lbfgs& operator=(Lbfgs&&) noexcept;
  ~Lbfgs();

  /// Iterates from the weights as they are, with these bindings in every evaluation. However it ends, by an
  /// exception too, the weights are those of the last iteration, whose loss is the lowest of all iterations.
  /// Throws if the loss or its gradient is not finite at the start.
  LbfgsReport step(Bindings bindings = {}, const Callback& callback = {});

  /// Forgets the history. Freezing or unfreezing one of the loss's parameters does so too.
  void reset();

  /// Those that `step` would change now: frozen ones are left out.
  std::vector<Tensor> parameters() const;

 private:
  struct State;
  /// Throws if the optimizer was moved from.
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace graft
