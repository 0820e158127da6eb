// Attention in strips, however it is written, against the interpreter.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/cpu/attention/hidden_keys.h"
#include "framework/ir/assignment.h"
#include "framework/ir/matmul.h"
#include "framework/tensor/code.h"
#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

struct HeadSizes {
  int64_t samples = 1;
  int64_t key_heads = 1;
  int64_t group = 1;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t width = 0;
  int64_t value_width = 0;
};

// [n, heads, positions, width], which may lie in memory in another order.
Tensor random_heads(const Graph& g, Dice& dice, int64_t n, int64_t heads, int64_t positions, int64_t width) {
  const int64_t layout = dice.below(4);
  if (layout == 0) return random_param(g, plain_shape({n, heads, positions, width}));
  if (layout == 1) return swap_axes(random_param(g, plain_shape({n, heads, width, positions})), 2, 3);
  return swap_axes(tanh(random_param(g, plain_shape({n, positions, heads, width}))), 1, 2);
}

struct Heads {
  Heads(const Graph& g, Dice& dice, const HeadSizes& s)
      : q(random_heads(g, dice, s.samples, s.key_heads * s.group, s.queries, s.width)),
        k(random_heads(g, dice, s.samples, s.key_heads, s.keys, s.width)),
        v(random_heads(g, dice, s.samples, s.key_heads, s.keys, s.value_width)) {}

  Tensor q;
  Tensor k;
  Tensor v;
};

// Gives the result with its heads joined, the gradient of each parameter, and then the other tensors.
Outcome with_gradients(const Graph& g, const Tensor& mixed, const std::vector<Tensor>& others = {}) {
  const Tensor joined = sin(flatten(swap_axes(mixed, 1, 2), 2, 3));
  const Tensor loss = sum(joined);
  Outcome outcome{others.empty() ? g.compile(grad_update(loss), joined)
                                 : g.compile(grad_update(loss), joined, others.front())};
  outcome.routine.run();
  outcome.results.push_back(outcome.routine.read(joined));
  for (const Tensor& parameter : g.parameters()) outcome.results.push_back(parameter.read_grad());
  for (const Tensor& other : others) outcome.results.push_back(outcome.routine.read(other));
  return outcome;
}

int64_t attention_stages(const Routine& routine) {
  return std::ranges::count(routine.plan().stages(), "attention", &StageInfo::kind);
}

Tensor integers_from(const Graph& g, const std::vector<int64_t>& dims,
                     const std::function<int64_t(int64_t)>& at) {
  std::vector<int32_t> values(static_cast<size_t>(ir::product(dims)));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int32_t>(at(static_cast<int64_t>(i)));
  return g.constant(plain_shape(dims), values);
}

AttentionOptions random_masks(const Graph& g, Dice& dice, const HeadSizes& s) {
  AttentionOptions options{.causal = dice.one_in(2), .mode = Mode::train, .hidden_is_finite = dice.one_in(2)};
  if (options.causal && dice.one_in(3)) options.window = dice.between(1, 40);
  if (options.causal && dice.one_in(3))
    options.offset = g.symbol("offset", static_cast<int32_t>(dice.below(20)));
  if (dice.one_in(3)) options.dropout = 0.3;
  if (dice.one_in(4))
    options.key_lengths = integers_from(g, {s.samples}, [&](int64_t) { return dice.between(0, s.keys); });
  if (dice.one_in(5)) {
    const auto is_near = [&](int64_t i) { return i % s.keys < i / s.keys + 9 && !dice.one_in(4); };
    options.mask = integers_from(g, {s.queries, s.keys}, is_near);
  }
  if (dice.one_in(3)) {
    std::vector<int64_t> dims{s.samples, s.key_heads * s.group, s.queries, s.keys};
    for (int64_t& dim : dims) dim = dice.one_in(3) ? 1 : dim;
    options.bias = random_param(g, plain_shape(dims));
  }
  return options;
}

HeadSizes random_head_sizes(Dice& dice) {
  constexpr int64_t most_work = 300'000;
  while (true) {
    HeadSizes s{.samples = dice.between(1, 2), .key_heads = dice.between(1, 2), .group = dice.between(1, 3)};
    s.queries = dice.between(48, dice.pick<int64_t>({70, 150}));
    s.keys = s.queries;
    if (dice.one_in(3)) s.queries = dice.between(16, 70);
    s.width = dice.pick<int64_t>({2, 5, 16});
    s.value_width = dice.pick<int64_t>({2, 7, 16});
    const int64_t scores = s.samples * s.key_heads * s.group * s.queries * s.keys;
    if (scores * (s.width + s.value_width + 8) <= most_work) return s;
  }
}

// Puts a bad number into one of the parameters.
void spoil_a_parameter(const Graph& g, Dice& dice) {
  const std::span<float> values = g.parameters()[static_cast<size_t>(dice.below(3))].floats();
  values[static_cast<size_t>(dice.below(std::ssize(values)))] = dice.pick<float>({NAN, minus_infinity});
}

TEST(AttentionStrips, AnyMasksLayoutsAndSizesEqualTheInterpreter) {
  const auto reached = expect_compiled_equals_interpreter(12, [](const Graph& g, Dice& dice) {
    const HeadSizes sizes = random_head_sizes(dice);
    const auto [q, k, v] = Heads(g, dice, sizes);
    const Tensor mixed = attention(q, k, v, random_masks(g, dice, sizes));
    if (dice.one_in(3)) spoil_a_parameter(g, dice);
    Outcome outcome = with_gradients(g, mixed);
    if (g.options().backend != Backend::interpreter) {
      EXPECT_EQ(attention_stages(outcome.routine), 2);
    }
    return outcome;
  });
  EXPECT_TRUE(reached.contains("threaded"));
}

TEST(AttentionStrips, OneKeyHeadIsSharedAmongManyThreads) {
  const auto routines = expect_all_plans_equal_interpreter(0, [](const Graph& g, Dice& dice) {
    const auto [q, k, v] =
        Heads(g, dice, {.group = 2, .queries = 170, .keys = 170, .width = 3, .value_width = 2});
    return with_gradients(g, attention(q, k, v, {.causal = true, .dropout = 0.1, .mode = Mode::train}));
  });
  for (const Routine& routine : routines) {
    EXPECT_EQ(attention_stages(routine), 2);
    EXPECT_THAT(routine.code("attention"), testing::HasSubstr(".parts"));
  }
}

TEST(AttentionStrips, FewLongStripsGiveWayToProductsThatThreadsShare) {
  const auto stages_with = [](int threads) {
    const Graph g({.threads = threads});
    const Tensor queries = g.input("queries", plain_shape({1, 2, 32, 16}));
    const Tensor keys = g.input("keys", plain_shape({1, 2, 4096, 16}));
    return attention_stages(g.compile(attention(queries, keys, sin(keys))));
  };
  EXPECT_EQ(stages_with(2), 1);
  EXPECT_EQ(stages_with(4), 0);
}

// A step on a cache. It has NaN or infinity here and there, in rows that are seen and in rows that are
// hidden.
Outcome step_on_cache(const Graph& g, Dice& dice) {
  const int64_t samples = dice.between(1, 3);
  const int64_t key_heads = dice.between(1, 3);
  const int64_t heads = key_heads * dice.pick<int64_t>({1, 1, 3, 5, 17});
  const int64_t queries = heads > 15 ? 1 : dice.pick<int64_t>({1, 1, 1, 2, 6});
  const int64_t keys = dice.between(48, 140);
  const auto cache = [&](const std::string& name) {
    const int64_t width = dice.pick<int64_t>({3, 16, heads * queries > 6 ? 20 : 72});
    const Tensor state =
        g.state(name, plain_shape({samples, key_heads, keys, width}), {.init = init::normal(1)});
    if (dice.one_in(2))
      state.floats()[dice.below(std::ssize(state.floats()))] = dice.pick<float>({NAN, INFINITY});
    return state;
  };
  const Tensor k = cache("k");
  const Tensor v = cache("v");
  const Shape of_offsets = dice.one_in(2) ? Shape{} : plain_shape({samples});
  const Tensor offset = g.state("offset", of_offsets, {.type = ElementType::i32});
  for (int32_t& each : offset.integers()) each = static_cast<int32_t>(dice.between(-1, keys));
  AttentionOptions options{.causal = true, .offset = offset, .hidden_is_finite = true};
  if (dice.one_in(3)) options.window = dice.between(1, 50);
  if (dice.one_in(4)) options.bias = random_param(g, plain_shape({heads, 1, keys}));

  const Tensor q = swap_axes(random_param(g, plain_shape({samples, queries, heads, k.dims().back()})), 1, 2);
  const Tensor joined = sin(flatten(swap_axes(attention(tanh(q), k, v, options), 1, 2), 2, 3));
  Outcome outcome{g.compile(joined)};
  outcome.routine.run();
  outcome.results = {outcome.routine.read(joined)};
  if (g.options().backend != Backend::interpreter) {
    EXPECT_EQ(attention_stages(outcome.routine), 1);
  }
  return outcome;
}

TEST(AttentionStrips, FewQueriesOnACacheEqualTheInterpreter) {
  EXPECT_TRUE(expect_compiled_equals_interpreter(16, step_on_cache).contains("threaded"));
  expect_all_plans_equal_interpreter(1, step_on_cache);
}

TEST(AttentionStrips, QueriesOnACacheCanBeTrained) {
  expect_compiled_equals_interpreter(2, [](const Graph& g, Dice& dice) {
    const Tensor cache = g.state("cache", plain_shape({2, 1, 50, 4}), {.init = init::normal(1)});
    const Tensor offsets = integers_from(g, {2}, [&](int64_t) { return dice.below(30); });
    const int64_t queries = g.options().seed % 2 == 0 ? 3 : 20;
    const Tensor q = rope(random_param(g, plain_shape({2, 2, queries, 4})), {.offset = offsets});
    return with_gradients(
        g, attention(q, cache, cache, {.causal = true, .offset = offsets, .hidden_is_finite = true}));
  });
}

TEST(AttentionStrips, ValuesThatWereFrozenGetTheirGradient) {
  const Graph g;
  const Tensor q = random_param(g, plain_shape({1, 1, 2, 4}));
  const Tensor v = random_param(g, plain_shape({1, 1, 50, 4}));
  v.freeze();
  const Tensor offset = g.symbol("offset", 9);
  const Tensor keys = g.state("keys", v.shape());
  const Tensor mixed = attention(q, keys, v, {.causal = true, .offset = offset, .hidden_is_finite = true});
  v.freeze(false);
  g.compile(grad_update(sum(mixed))).run();
  // The keys are equal, and the queries see 10 and 11 of them.
  EXPECT_NEAR(v.read_grad().front(), 1.0 / 10 + 1.0 / 11, 1e-6);
}

struct Spelling {
  std::string name;
  // Of q, k and v, each [2, 2, 48, 3].
  std::function<Tensor(const Graph&, const Tensor&, const Tensor&, const Tensor&)> attend;
};

Tensor scores_of(const Tensor& q, const Tensor& k) { return matmul(q, swap_axes(k, 2, 3)); }

Tensor lower_triangle(const Graph& g) {
  const Tensor positions = arange(g, plain_shape({48}));
  return unsqueeze(positions, 1) >= unsqueeze(positions, 0);
}

std::vector<Spelling> own_spellings() {
  using T = const Tensor&;
  return {
      {"matmul", [](const Graph&, T q, T k, T v) { return matmul(softmax(scores_of(q, k) / 2), v); }},
      {"einsum, where and dropout",
       [](const Graph& g, T q, T k, T v) {
         const Tensor scores =
             where(lower_triangle(g), 0.5 * einsum("bhid,bhjd->bhij", q, k), minus_infinity);
         return einsum("bhij,bhjd->bhid", dropout(softmax(scores), 0.2, Mode::train), v);
       }},
      {"keys before queries",
       [](const Graph&, T q, T k, T v) {
         return einsum("bjhi,bhjd->bhid", softmax(einsum("bhid,bhjd->bjhi", q, k), 1), v);
       }},
      {"capped scores and an added mask",
       [](const Graph& g, T q, T k, T v) {
         return matmul(softmax(3 * tanh(scores_of(q, k) / 3) + where(lower_triangle(g), 0.0, -1e9)), v);
       }},
      {"a learnt temperature and bias",
       [](const Graph& g, T q, T k, T v) {
         const Tensor scaled = scores_of(q, k) * exp(random_param(g, plain_shape({2, 1, 1})));
         return matmul(softmax(scaled + sin(random_param(g, plain_shape({2, 48, 48})))), v);
       }},
      {"one tensor as queries, keys and values",
       [](const Graph&, T q, T k, T v) {
         const Tensor x = q + k + v;
         return matmul(softmax(scores_of(x, x)), x);
       }},
      {"heads merged into the batch",
       [](const Graph&, T q, T k, T v) {
         const Tensor scores = einsum("bid,bjd->bij", flatten(q, 0, 1), flatten(k, 0, 1));
         return unflatten(matmul(exp(log_softmax(scores)), flatten(v, 0, 1)), 0, {2, 2});
       }},
      {"a softmax by hand",
       [](const Graph&, T q, T k, T v) {
         const ReduceOptions over_keys{.axes = {-1}, .keep_axes = true};
         const Tensor scores = scores_of(q, k);
         const Tensor powers = exp(scores - max(scores, over_keys));
         return matmul(powers / sum(powers, over_keys), v);
       }},
      {"two products in the scores, and two values",
       [](const Graph&, T q, T k, T v) {
         const Tensor weights = softmax(scores_of(q, k) + scores_of(v, q));
         return matmul(weights, v) * matmul(weights, k);
       }},
  };
}

constexpr HeadSizes small_heads{
    .samples = 2, .key_heads = 2, .queries = 48, .keys = 48, .width = 3, .value_width = 3};

TEST(AttentionStrips, AUsersOwnSpellingsAreFound) {
  for (const Spelling& spelling : own_spellings()) {
    SCOPED_TRACE(spelling.name);
    const auto reached = expect_compiled_equals_interpreter(1, [&](const Graph& g, Dice& dice) {
      const auto [q, k, v] = Heads(g, dice, small_heads);
      return with_gradients(g, spelling.attend(g, q, k, v));
    });
    EXPECT_GE(reached.count("attention"), 2U);
    EXPECT_EQ(reached.count("matmul"), 0U);
  }
}

TEST(AttentionStrips, WeightsThatAreReadElsewhereStayRight) {
  for (const int use : {0, 1, 2, 3}) {
    SCOPED_TRACE(use);
    expect_compiled_equals_interpreter(1, [&](const Graph& g, Dice& dice) {
      const auto [q, k, v] = Heads(g, dice, small_heads);
      const Tensor scores = scores_of(q, k);
      const Tensor weights = softmax(use == 0 ? scores + swap_axes(scores, 2, 3) : scores);
      const Tensor mixed = matmul(weights, v);
      if (use == 1) return with_gradients(g, mixed, {weights});
      if (use == 2)
        return with_gradients(g, mixed + mean(weights * log(weights)), {mean(weights, {.axes = {1}})});
      return with_gradients(g, mixed + sum(pick(weights, 2, 0)));
    });
  }
}

// The keys that the stage would take for queries 64 to 95, of 200.
runtime::Slice keys_taken_with(const ir::Expr& sees) {
  using namespace ir;
  const Extents space{200, 200, 1};
  const Extents with_width{200, 200, 4};
  ClosedFunction code;
  const auto node_over = [&](const std::vector<size_t>& iterators) {
    std::vector<ir::Index> indices(iterators.size());
    std::ranges::transform(iterators, indices.begin(), ir::Index::iterator);
    const Extents dims = extents_of(iterators, with_width);
    return access(code.nodes.add({.dims = dims}), dims, indices);
  };
  const Access masked = node_over({0, 1});
  const Access weights = node_over({0, 1});
  const Access mixed = node_over({0, 2});
  const Access values = node_over({1, 2});
  code.function.locals = {masked.node, weights.node};
  code.function.body = {Assignment{.space = space,
                                   .target = masked,
                                   .value = call(Op::select, sees, constant(1), constant(minus_infinity))},
                        Assignment{.space = space, .target = weights, .value = call(Op::exp, load(masked))},
                        Assignment{.space = with_width,
                                   .target = mixed,
                                   .accumulator = Accumulator::add,
                                   .value = matmul_value(weights, values, 1)}};

  const auto passes = cpu::attention::cut_into_passes(code.function);
  const auto hidden = cpu::attention::HiddenKeys::of(passes, attention_of(code.function.body), code);
  const Extents point{64, 0, 0};
  return hidden.value().visible(point.data(), 32, {});
}

TEST(AttentionStrips, TilesOfHiddenKeysAreSkippedAtBothEnds) {
  using ir::Op;
  const ir::Expr query{.op = Op::position, .indices = {ir::Index::iterator(0)}};
  const ir::Expr key{.op = Op::position, .indices = {ir::Index::iterator(1)}};
  const ir::Expr is_past = ir::call(Op::less_equal, key, query);
  const ir::Expr is_near = ir::call(Op::less, ir::call(Op::sub, query, key), ir::constant(20));
  EXPECT_THAT(keys_taken_with(ir::constant(1)), testing::FieldsAre(0, 200));
  EXPECT_THAT(keys_taken_with(is_past), testing::FieldsAre(0, 96));
  EXPECT_THAT(keys_taken_with(ir::call(Op::mul, is_past, is_near)), testing::FieldsAre(32, 64));
}

TEST(AttentionStrips, AMemoryBudgetMayRunThemAgain) {
  const auto build = [](const Graph& g) {
    Tensor x = random_param(g, plain_shape({2, 2, 100, 16}));
    for (int layer = 0; layer < 6; ++layer)
      x = x + attention(x, sin(x), cos(x), {.causal = true, .dropout = 0.1, .mode = Mode::train});
    return grad_update(sum(sin(x)));
  };
  const scheduler::Options plain = AnyMachine::options(machine_with(3));
  scheduler::Options saving = plain;
  saving.bytes_to_save = scheduler::all_it_can;
  AnyMachine code(build);
  const auto sections = [&](const scheduler::Options& options) {
    return ir::reduce(code.program(options).code, 0, [](int count, const ir::Statement& each) {
      return count + (ir::is_attention(each) ? 1 : 0);
    });
  };
  EXPECT_GT(sections(saving), sections(plain));
  EXPECT_TRUE(agree(AnyMachine(build).gradients(saving).front(), AnyMachine(build).gradients(plain).front()));
}

TEST(AttentionStrips, MemoryGrowsWithTheLengthAndNotWithItsSquare) {
  const auto arena_bytes = [](int64_t length) {
    const Graph g({.threads = 1});
    const Tensor x = tanh(g.input("x", plain_shape({1, 2, length, 16}), GradSpec::require));
    const AttentionOptions options{.causal = true, .dropout = 0.1, .mode = Mode::train};
    return g.compile(grad_update(sum(attention(x, sin(x), cos(x), options)))).plan().arena_bytes;
  };
  EXPECT_LE(arena_bytes(8192), 9 * arena_bytes(1024));
}

}  // namespace
}  // namespace graft::test
