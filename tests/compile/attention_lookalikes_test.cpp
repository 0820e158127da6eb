// Random code around a softmax between two products keeps its meaning, whether or not it runs in strips.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include <gtest/gtest.h>

#include "framework/tensor/code.h"
#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

// Its squares are [heads, queries, keys].
class Lookalike {
 public:
  Lookalike(const Graph& g, Dice& dice)
      : g_(g),
        dice_(dice),
        heads_(dice.between(1, 2)),
        keys_(dice.pick<int64_t>({48, 65, 70, 130})),
        queries_(keys_ < 100 && dice.one_in(2) ? keys_ : dice.between(16, 40)),
        width_(dice.between(2, 3)),
        q_(random_param(g, plain_shape({heads_, queries_, width_}))),
        k_(random_param(g, plain_shape({heads_, keys_, width_}))),
        v_(random_param(g, plain_shape({heads_, keys_, width_}))),
        bias_(random_param(g, plain_shape({keys_}))) {}

  const Tensor& queries() const { return q_; }
  // Backprop does not need its value, so it may be written before that.
  const Tensor& bias() const { return bias_; }
  Tensor any_operand() { return dice_.pick<Tensor>({q_, k_, v_}); }

  // Gives a tensor of the queries' shape.
  Tensor attend(const Tensor& q) {
    const Tensor scores = changed(einsum("hiw,hjw->hij", q, part_of_cache(k_)) + bias_);
    const Tensor weights = changed(softmax(dice_.one_in(3) ? scores : masked(scores)));
    Tensor mixed = matmul(weights, part_of_cache(v_));
    const ReduceOptions over_keys{.axes = {2}, .keep_axes = true};
    return one_of({[&] { return mixed; }, [&] { return mixed; },
                   [&] { return mixed + mean(square(weights), over_keys); },
                   [&] { return mixed + logsumexp(scores, over_keys); },
                   [&] { return mixed + mean(sin(sum(weights, {.axes = {1}}))); },
                   [&] { return mixed + mean(sin(einsum("hij,hiw->hjw", weights, q))); },
                   [&] { return mixed + mean(sin(einsum("hij,hiw->hjw", weights, mixed))); },
                   [&] { return matmul(softmax(scores + einsum("hiw,hjw->hij", mixed, v_)), k_); },
                   [&] { return mixed + matmul(softmax(-scores), v_); }});
  }

 private:
  Tensor one_of(const std::vector<std::function<Tensor()>>& ways) { return dice_.pick(ways)(); }

  Tensor query_positions() const { return unsqueeze(arange(g_, plain_shape({queries_})), 1); }
  Tensor key_positions() const { return unsqueeze(arange(g_, plain_shape({keys_})), 0); }

  Tensor integer(int64_t most) {
    return g_.symbol(text("symbol", symbols_++), static_cast<int32_t>(dice_.between(0, most)));
  }

  Tensor part_of_cache(const Tensor& t) {
    return dice_.one_in(8) ? slice_at(concat({t, sin(t)}, 1), 1, integer(keys_), keys_) : t;
  }

  Tensor broadcast_param() {
    std::vector<int64_t> dims{heads_, queries_, keys_};
    for (int64_t& dim : dims) dim = dice_.one_in(2) ? 1 : dim;
    const Tensor param = random_param(g_, plain_shape(dims));
    return dice_.one_in(2) ? param : sin(param);
  }

  Tensor masked(const Tensor& scores) {
    constexpr double hidden = -std::numeric_limits<double>::infinity();
    const Tensor i = query_positions();
    const Tensor j = key_positions();
    const Tensor sees =
        one_of({[&] { return j <= i; }, [&] { return j >= i + integer(keys_ - queries_ + 1); },
                [&] { return j < integer(keys_); }, [&] { return abs(i - j) < 9; },
                [&] { return 3 * j <= 2 * i + integer(9); },
                [&] { return equal(floor(i / 20.0), floor(j / 20.0)); }});
    return dice_.one_in(2) ? where(sees, scores, hidden) : scores + where(sees, 0.0, hidden);
  }

  Tensor changed(Tensor x) {
    for (int64_t left = dice_.below(3); left > 0; --left) {
      const ReduceOptions along{.axes = {dice_.pick<int>({0, 1, 2, 2, 2})}, .keep_axes = true};
      x = one_of({[&] { return x * broadcast_param(); }, [&] { return x + broadcast_param(); },
                  [&] { return tanh(x); }, [&] { return 1 - x; }, [&] { return x * x; },
                  [&] { return x - mean(x, along); }, [&] { return x / (1 + sum(x * x, along)); },
                  [&] { return x + 0.01 * (query_positions() - key_positions()); },
                  [&] { return where(key_positions() <= query_positions(), x, 0.0); },
                  [&] { return dropout(x, 0.3, Mode::train); },
                  [&] { return x * einsum("hiw,hjw->hij", q_, v_); },
                  [&] { return dice_.one_in(2) ? flip(x, along.axes.front()) : x; },
                  [&] { return queries_ == keys_ ? x + swap_axes(x, 1, 2) : x; }});
    }
    return x;
  }

  const Graph& g_;
  Dice& dice_;
  int64_t heads_;
  int64_t keys_;
  int64_t queries_;
  int64_t width_;
  Tensor q_;
  Tensor k_;
  Tensor v_;
  Tensor bias_;
  int symbols_ = 0;
};

Tensor in_two_rounds(Lookalike& code) {
  const auto round = [&](const ScanStep& step) {
    return ScanResult{.carries = {sin(code.attend(step.carries.front()))}};
  };
  return scan({code.queries()}, {}, round, {.length = 2}).carries.front();
}

// Some uses write the bias between forward and backprop, or between two steps.
Code random_use(const Tensor& loss, const Tensor& bias, Dice& dice) {
  const Graph& g = loss.graph();
  const Code halve = g.code("halve", [&] { bias.value() *= 0.5; });
  const auto two_steps = [&] {
    g.loop(2, [&](const Tensor&) { sequence({grad_update(loss), halve}).include(); });
  };
  switch (dice.below(6)) {
    case 0:
      return sequence({loss, zero_grads(loss)});
    case 1:
      return sequence({loss, halve, zero_grads(loss), backprop(loss)});
    case 2:
      return g.code("steps", two_steps);
    default:
      return grad_update(loss);
  }
}

Outcome random_lookalike(const Graph& g, Dice& dice) {
  Lookalike code(g, dice);
  const Tensor mixed = dice.one_in(6) ? in_two_rounds(code) : code.attend(code.queries());
  const Tensor kept = g.state("kept", code.queries().shape());
  Outcome outcome{g.compile(random_use(sum(sin(mixed)), code.bias(), dice),
                            g.code("keep", [&] { kept.value() = mixed.value(); }))};
  if (dice.one_in(5)) {
    const std::span<float> values = code.any_operand().floats();
    values[static_cast<size_t>(dice.below(std::ssize(values)))] = NAN;
  }
  outcome.routine.run();
  outcome.results.emplace_back(kept.floats().begin(), kept.floats().end());
  for (const Tensor& parameter : g.parameters()) outcome.results.push_back(parameter.read_grad());
  return outcome;
}

TEST(AttentionLookalikes, EqualTheInterpreter) {
  const auto reached = expect_compiled_equals_interpreter(12, random_lookalike);
  EXPECT_TRUE(reached.contains("attention"));
  EXPECT_TRUE(reached.contains("matmul"));
}

}  // namespace
}  // namespace graft::test
