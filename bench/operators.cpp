// operator/NAME/SIZE: the forward code of an operator that sorts, indexes or resizes, or is a series.
// peers/torch_operators.py has the same operands, and single_operators.py compares the two.
#include <random>

#include <benchmark/benchmark.h>

#include "ops/ops.h"

namespace graft::bench {
namespace {

struct OperandSizes {
  std::string name;
  int64_t rows;  // Of a matrix.
  int64_t columns;
  Row images;
  int64_t resized;  // An image's new height and width.
  int64_t ids;
  int64_t utterances;
  int64_t frames;
};

class Operands : public OperandSizes {
 public:
  explicit Operands(const OperandSizes& sizes) : OperandSizes(sizes) {}

  Tensor floats(const Row& axes, const Initializer& init = init::normal(1)) const {
    return graph.state(text("operand", graph.stored().size()), {.output = axes}, {.init = init});
  }
  Tensor matrix() const { return floats({rows, columns}); }
  Tensor between(double low, double high) const { return floats({rows, columns}, init::uniform(low, high)); }
  Tensor image() const { return floats(images); }

  // From `low` up to, but without, `high`.
  Tensor integers(const Row& axes, int64_t low, int64_t high) const {
    const Shape shape{.output = axes};
    std::seed_seq seed{low, high};
    std::mt19937 bits(seed);
    std::vector<int32_t> values(shape.elements().number());
    for (int32_t& value : values) value = static_cast<int32_t>(low + bits() % (high - low));
    return graph.constant(shape, values);
  }

  Graph graph;
};

using Results = std::vector<Tensor>;
using OperatorUse = Results (*)(const Operands&);

Results both_of(const Sorted& sorted) { return {sorted.values, sorted.indices}; }

Results transcribe(const Operands& o) {
  constexpr int64_t classes = 32;
  const Tensor log_probs = o.floats({o.utterances, o.frames, classes}, init::uniform(-5, -2));
  return {ctc_loss(log_probs, o.integers({o.utterances, o.frames / 5}, 1, classes))};
}

std::vector<std::pair<std::string, OperatorUse>> operator_uses() {
  using O = const Operands&;
  // clang-format off
  return {
      {"sort", [](O o) { return both_of(sort(o.matrix())); }},
      {"argsort", [](O o) { return Results{argsort(o.matrix())}; }},
      {"topk", [](O o) { return both_of(topk(o.matrix(), 10)); }},
      {"scatter", [](O o) {
         return Results{scatter(o.matrix(), 1, o.integers({o.rows, o.columns}, 0, o.columns), o.matrix())};
       }},
      {"index_select", [](O o) {
         return Results{index_select(o.matrix(), 0, o.integers({o.rows}, 0, o.rows))};
       }},
      {"index_add", [](O o) {
         return Results{index_add(o.matrix(), 0, o.integers({o.rows}, 0, o.rows), o.matrix())};
       }},
      {"segment_sum", [](O o) {
         return Results{segment_sum(o.matrix(), o.integers({o.rows}, 0, o.rows / 4), o.rows / 4)};
       }},
      {"embedding", [](O o) {
         return Results{embedding(o.floats({o.rows, 3}), o.integers({o.ids}, 0, o.rows))};
       }},
      {"cumprod", [](O o) { return Results{cumprod(o.between(0.9, 1.1), 1)}; }},
      {"flip", [](O o) { return Results{flip(o.matrix(), 1)}; }},
      {"roll", [](O o) { return Results{roll(o.matrix(), 1, 3)}; }},
      {"tril", [](O o) { return Results{tril(o.matrix())}; }},
      {"triu", [](O o) { return Results{triu(o.matrix())}; }},
      {"nearest", [](O o) { return Results{interpolate(o.image(), {o.resized})}; }},
      {"bilinear", [](O o) {
         return Results{interpolate(o.image(), {o.resized}, {.mode = Interpolation::linear})};
       }},
      {"adaptive_avg_pool", [](O o) { return Results{adaptive_avg_pool(o.image(), {7})}; }},
      {"adaptive_max_pool", [](O o) { return Results{adaptive_max_pool(o.image(), {7})}; }},
      {"pad_reflect", [](O o) {
         return Results{pad_reflect(o.image(), {{.axis = 2, .before = 3, .after = 3},
                                                {.axis = 3, .before = 3, .after = 3}})};
       }},
      {"atan2", [](O o) { return Results{atan2(o.matrix(), o.matrix())}; }},
      {"lgamma", [](O o) { return Results{lgamma(o.between(0.1, 20))}; }},
      {"digamma", [](O o) { return Results{digamma(o.between(0.1, 20))}; }},
      {"ctc_loss", transcribe}};
  // clang-format on
}

std::vector<OperandSizes> operand_sizes() {
  // clang-format off
  return {{.name = "small", .rows = 8, .columns = 100, .images = {1, 8, 20, 20}, .resized = 32, .ids = 100,
           .utterances = 2, .frames = 50},
          {.name = "large", .rows = 1000, .columns = 1000, .images = {8, 64, 50, 50}, .resized = 80,
           .ids = 100'000, .utterances = 32, .frames = 500}};
  // clang-format on
}

void time_operator(benchmark::State& state, OperatorUse use, const OperandSizes& sizes) {
  const Operands operands(sizes);
  const Results results = use(operands);
  Routine routine = operands.graph.compile(sequence(std::vector<Code>(results.begin(), results.end())));
  routine.run();
  while (state.KeepRunning()) routine.run();
}

bool register_operators() {
  for (const auto& [name, use] : operator_uses()) {
    for (const OperandSizes& sizes : operand_sizes()) {
      benchmark::RegisterBenchmark(text("operator/", name, '/', sizes.name), time_operator, use, sizes)
          ->UseRealTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  return true;
}

[[maybe_unused]] const bool has_operators = register_operators();

}  // namespace
}  // namespace graft::bench
