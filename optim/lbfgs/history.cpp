#include "optim/lbfgs/history.h"

namespace graft::quasi_newton {

void History::add(const Point& from, const Point& to) {
  Move move{.of_weights = difference(to.weights, from.weights),
            .of_gradient = difference(to.gradient, from.gradient)};
  move.curvature = dot(move.of_weights, move.of_gradient);

  // A bound on the angle, unlike one on the curvature itself, does not depend on the scale of the loss.
  constexpr double least_cosine = 1e-8;
  const double lengths =
      std::sqrt(dot(move.of_weights, move.of_weights) * dot(move.of_gradient, move.of_gradient));
  if (!std::isfinite(lengths) || move.curvature <= least_cosine * lengths) return;

  if (moves_.size() == capacity_) moves_.pop_front();
  moves_.push_back(std::move(move));
}

// The two-loop recursion.
Direction History::direction(const Floats& gradient) const {
  Direction result(gradient.size());
  add_scaled(result, -1, gradient);
  if (moves_.empty()) return result;

  std::vector<double> shares(moves_.size());
  for (size_t i = moves_.size(); i-- > 0;) {
    shares[i] = dot(moves_[i].of_weights, result) / moves_[i].curvature;
    add_scaled(result, -shares[i], moves_[i].of_gradient);
  }

  // Where no move tells the curvature, it is taken to be like that of the newest.
  const Move& newest = moves_.back();
  const double scale = newest.curvature / dot(newest.of_gradient, newest.of_gradient);
  for (double& element : result) element *= scale;

  for (size_t i = 0; i < moves_.size(); ++i) {
    const double correction = dot(moves_[i].of_gradient, result) / moves_[i].curvature;
    add_scaled(result, shares[i] - correction, moves_[i].of_weights);
  }
  return result;
}

}  // namespace graft::quasi_newton
