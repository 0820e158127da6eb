#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

// Writes statements over matrices, vectors and scalars that share two sizes. All values stay bounded and all
// operations are continuous, so that rounding cannot grow into a difference.
class ProgramWriter {
 public:
  ProgramWriter(const Graph& g, Dice& dice) : g_(g), dice_(dice) {
    const bool is_large = dice.one_in(6);
    rows_ = is_large ? dice.pick<int64_t>({64, 97, 130}) : dice.between(1, 9);
    columns_ = dice.one_in(3) ? rows_ : is_large ? dice.pick<int64_t>({48, 65, 128}) : dice.between(1, 19);
    for (int i = 0; i < 3; ++i) {
      for (const auto& dims : shapes()) {
        stored.push_back(
            g.state(text('s', stored.size()), plain_shape(dims), {.init = init::uniform(-1, 1)}));
      }
    }
    variables_ = stored;
    for (const ElementType type : {ElementType::bf16, ElementType::f16}) {
      narrow_.push_back(g.state(text("narrow", narrow_.size()), stored[0].shape(),
                                {.type = type, .init = init::uniform(-1, 1)}));
    }
    const ElementType id_type = dice.one_in(4) ? ElementType::u8 : ElementType::i32;
    ids_ = g.state("ids", plain_shape({rows_}),
                   {.type = id_type, .init = init::uniform(0, static_cast<double>(rows_) - 0.01)});
  }

  void statements(int depth) {
    const size_t outer_variables = variables_.size();
    const size_t outer_functions = functions_.size();
    for (int64_t count = dice_.between(2, depth == 0 ? 14 : 4); count > 0; --count) statement(depth);
    // Locals would be dead code unless something lasting read them.
    for (size_t i = outer_variables; i < variables_.size(); ++i)
      dice_.pick(with_dims(stored, variables_[i].dims())).value() += tanh(Expr(variables_[i]));
    variables_.resize(outer_variables);
    functions_.erase(functions_.begin() + static_cast<ptrdiff_t>(outer_functions), functions_.end());
  }

  std::vector<Tensor> stored;

 private:
  std::vector<std::vector<int64_t>> shapes() const {
    return {{rows_, columns_}, {columns_}, {rows_, 1}, {}, {columns_, columns_}};
  }

  static std::vector<Tensor> with_dims(std::vector<Tensor> tensors, const std::vector<int64_t>& dims) {
    std::erase_if(tensors, [&](const Tensor& each) { return each.dims() != dims; });
    return tensors;
  }
  Place of_shape(int64_t which) { return dice_.pick(with_dims(variables_, shapes()[which])).value(); }
  Place matrix() { return of_shape(0); }
  // Narrow ones are only read, since a store to them is not continuous.
  Place matrix_to_read() { return dice_.one_in(5) ? dice_.pick(narrow_).value() : matrix(); }

  Expr expression(const std::function<Expr()>& leaf, int depth = 2) {
    if (depth == 0 || dice_.one_in(4))
      return dice_.one_in(8) ? Expr(dice_.pick<double>({0, 1, 0.5})) : leaf();
    const Expr a = expression(leaf, depth - 1);
    const Expr b = expression(leaf, depth - 1);
    return dice_.pick<Expr>({a + b, a - b, tanh(a) * tanh(b), max(a, b), min(a, b), relu(a), sigmoid(a),
                             sin(a), abs(b), a / (1 + b * b), first(a, b), -a});
  }

  void accumulate(const Place& place, const Expr& value, bool may_collide) {
    const Target target = dice_.one_in(2) ? place.reset() : static_cast<const Target&>(place);
    const double few = may_collide ? 1.0 / static_cast<double>(rows_ * columns_) : 1;
    switch (dice_.below(may_collide ? 6 : 10)) {
      case 0:
        target += value * few;
        break;
      case 1:
        target -= value * few;
        break;
      case 2:
        target.max_with(value);
        break;
      case 3:
        target.min_with(value);
        break;
      case 4:
        target *= 1 + tanh(value) * (may_collide && rows_ > 9 ? 0 : 0.3 * few);
        break;
      case 5:
        target /= 1 + sigmoid(value) * (may_collide && rows_ > 9 ? 0 : few);
        break;
      default:
        place = value;
    }
  }

  void statement(int depth) {
    const Index i = iterate(rows_);
    const Index j = iterate(columns_);
    const Index row = counters_.empty() ? Index(dice_.below(rows_)) : lookup(dice_.pick(counters_));
    const auto broadcast = [&]() -> Expr { return of_shape(dice_.below(4)); };
    const auto indexed = [&]() -> Expr {
      const Place m = matrix_to_read();
      const Index shifted_row = i + dice_.between(-2, 2);
      const Index shifted_column = j + dice_.between(-2, 2);
      return dice_.pick<Expr>({m(i, j), m(shifted_row, j), m(i, shifted_column), m(rows_ - 1 - i, j),
                               m(i, columns_ - 1 - j), m(lookup(ids_.value()(i)), j), m(row, j),
                               m.viewed({columns_, rows_})(j, i), sin(position(i + 2 * j)), m(i, 2 * j),
                               m(i + j - 1, j)});
    };
    switch (dice_.below(depth < 2 ? 13 : 10)) {
      case 0:
        variables_.push_back(g_.local(text("local", locals_++), plain_shape(dice_.pick(shapes()))));
        break;
      case 1: {
        const Place target = matrix();
        target = dice_.one_in(2) ? broadcast() : first(0, 0);
        break;
      }
      case 2:
      case 3: {
        const Place target = matrix();
        accumulate(target, expression(broadcast), false);
        break;
      }
      case 4: {
        // Several in a row may run beside each other, on copies of the target.
        const Place target = of_shape(dice_.between(1, 3));
        for (int64_t count = dice_.pick<int64_t>({1, 1, 4}); count > 0; --count)
          accumulate(target, expression(broadcast), true);
        break;
      }
      case 5: {
        const Place target = matrix();
        accumulate(target(i, j + dice_.pick<int>({0, 0, 1})), expression(indexed), false);
        break;
      }
      case 6: {
        const Place target = matrix();
        const Place spot = dice_.pick<Place>(
            {target(lookup(ids_.value()(i)), j), target(row, j), target(i, 0), target(0, i + j)});
        accumulate(spot, expression(indexed), true);
        break;
      }
      case 7: {
        const Place target = matrix();
        target(row) = matrix()(dice_.below(rows_));
        break;
      }
      case 8:
      case 9:
        product();
        break;
      case 10:
        g_.loop(std::min<int64_t>(rows_, dice_.below(4)), [&](const Tensor& counter) {
          counters_.push_back(counter);
          statements(depth + 1);
          counters_.pop_back();
        });
        break;
      case 11:
        g_.when(ids_.value()(dice_.below(rows_)) >= rows_ / 2, [&] { statements(depth + 1); });
        break;
      default:
        call(depth);
    }
  }

  void product() {
    const bool is_square = dice_.one_in(2);
    const Place target = of_shape(is_square ? 4 : 0);
    const Place a = matrix_to_read();
    const Place b = of_shape(is_square ? 0 : 4);
    const std::string spec = is_square ? dice_.pick<std::string>({"ki,kj->ij", "ki,kj->ji"})
                                       : dice_.pick<std::string>({"ik,kj->ij", "ik,jk->ij"});
    (dice_.one_in(2) ? target.reset().by(spec) : target.by(spec)) += a * b / (rows_ + columns_);
    target = tanh(target);
  }

  // The argument is a fresh local, so that it cannot reach the function a second time as a capture.
  void call(int depth) {
    if (functions_.empty() || dice_.one_in(2)) {
      const Function function = g_.function(text('f', locals_++), {stored[0]});
      function.define([&](const Parameters& parameters) {
        variables_.push_back(parameters.tensor(0));
        statements(depth + 1);
        parameters[0] += tanh(matrix());
        variables_.pop_back();
      });
      functions_.push_back(function);
    }
    const Tensor argument = g_.local(text("argument", locals_++), stored[0].shape());
    argument.value() = matrix_to_read();
    dice_.pick(functions_)(argument);
    matrix() += tanh(argument.value());
  }

  const Graph& g_;
  Dice& dice_;
  int64_t rows_;
  int64_t columns_;
  std::vector<Tensor> variables_;
  std::vector<Tensor> narrow_;
  std::vector<Tensor> counters_;
  std::vector<Function> functions_;
  Tensor ids_;
  int locals_ = 0;
};

TEST(RandomPrograms, CompiledEqualsInterpreter) {
  const auto reached = expect_compiled_equals_interpreter(300, [](const Graph& g, Dice& dice) {
    ProgramWriter writer(g, dice);
    Outcome outcome{g.compile(g.code("program", [&] { writer.statements(0); }))};
    outcome.routine.run();
    for (const Tensor& tensor : writer.stored) outcome.results.push_back(tensor.read());
    return outcome;
  });
  EXPECT_GT(reached.count("matmul"), 50);
  EXPECT_GT(reached.count("threaded"), 10);
}

}  // namespace
}  // namespace graft::test
