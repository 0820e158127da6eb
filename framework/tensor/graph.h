#pragma once

#include "framework/base/precision.h"
#include "framework/runtime/communicator.h"
#include "framework/tensor/function.h"
#include "framework/tensor/init.h"
#include "framework/tensor/literal.h"
#include "framework/tensor/routine.h"

namespace graft {

struct GraphOptions {
  uint64_t seed = 0;
  /// The same seed, machine and number of threads give the same bits. 0 takes OpenMP's default, within
  /// the container's CPU quota, or, in an MPI job, this rank's share of the cores.
  int threads = 0;
  Backend backend = Backend::fused;
  /// Verifies the code after each pass, and fills the arena with NaN before each run.
  bool checked = false;
  /// What `merge` reaches. Without it, the ranks of the MPI job that this process is a part of, if any.
  std::shared_ptr<Communicator> replicas;
  /// The most bytes that the whole process may take. To stay within them, routines compute values again, and
  /// a `Trainer` splits its batches. What cannot fit is refused. 0 takes what the machine or container has
  /// free.
  int64_t memory = 0;
  Precision precision = Precision::f32;
};

struct StateOptions {
  ElementType type = ElementType::f32;
  Initializer init;  ///< Zeros, if empty.
  Saved saved = Saved::with_model;
};

class Scope;

/// Owns tensors, their code and their stored values. Copies are handles to the same graph, which lives as
/// long as a copy or a routine does. Build and compile it from one thread at a time.
class Graph {
 public:
  explicit Graph(GraphOptions options = {});

  /// With `threads` and `replicas` filled in.
  const GraphOptions& options() const;

  // Tensors. Stored ones have names that are unique in the graph: checkpoints are keyed by them.

  /// A size that is known when a batch is bound.
  static Size size(const std::string& name) { return Size::symbol(name); }

  Tensor input(const std::string& name, const Shape& shape, GradSpec grad = GradSpec::prohibit,
               Where where = Where::current()) const;
  /// An input of f32, i32, i64 or bool.
  Tensor input(const std::string& name, const Shape& shape, ElementType type,
               Where where = Where::current()) const;
  /// An input of i32.
  Tensor labels(const std::string& name, const Shape& shape, Where where = Where::current()) const;

  /// Rows that are left out, and sizes given as `inferred`, follow from the parameter's uses.
  Tensor param(const std::string& name, const OpenShape& shape = {}, Initializer init = init::fan_in(),
               Where where = Where::current()) const;
  Tensor state(const std::string& name, const Shape& shape = {}, StateOptions options = {},
               Where where = Where::current()) const;
  /// A number, and an integer, that the caller changes between runs with `fill` or a binding. Only training
  /// state holds them, if an optimizer or its loss reads them.
  Tensor scalar(const std::string& name, double value = 0, Where where = Where::current()) const;
  Tensor symbol(const std::string& name, int32_t value = 0, Where where = Where::current()) const;

  Tensor constant(const Literal& literal, const AxisLabels& labels = {},
                  Where where = Where::current()) const;
  Tensor constant(const Shape& shape, std::span<const float> values, Where where = Where::current()) const;
  Tensor constant(const Shape& shape, std::span<const int32_t> values, Where where = Where::current()) const;
  Tensor constant(const Shape& shape, std::span<const int64_t> values, Where where = Where::current()) const;
  Tensor constant(const Shape& shape, std::span<const bool> values, Where where = Where::current()) const;
  /// With a label, the number has one axis of size 1, which broadcasts only along axes that agree with it.
  Tensor number(double value, const std::string& label = "", Where where = Where::current()) const;

  /// A variable for assignment code. It starts at zero in each run, loop iteration or call that declares it.
  Tensor local(const std::string& name, const Shape& shape = {}, ElementType type = ElementType::f32,
               Where where = Where::current()) const;

  /// Parts of the key of every random number. A routine that draws some in its forward code adds 1 to the
  /// step first. `first_sample` is where the batch starts in the global batch.
  Tensor random_step() const;
  Tensor first_sample() const;

  /// The root of the hierarchy of names.
  Scope scope() const;
  /// The parameters and the state, in order of creation.
  std::vector<Tensor> stored() const;
  std::vector<Tensor> parameters() const;
  /// The parameter, state or input of this name, or no tensor.
  Tensor find(const std::string& name) const;

  // Roots. One that nothing holds any more is listed only until a compile frees it.

  std::vector<Tensor> forward_roots() const;
  std::vector<Tensor> backprop_roots() const;
  /// Calls `build`, and then restores both sets of roots. For probes and metrics.
  void with_unchanged_roots(const std::function<void()>& build) const;

  // Code. Each body is called once, to write statements. Tensors made in it are not differentiable, and those
  // made in a loop, a `when` or a function are computed each time that its body runs and exist only there.

  Code code(const std::string& name, const std::function<void()>& body) const;
  void block(const std::string& name, const std::function<void()>& body) const { code(name, body).include(); }
  void loop(const Size& count, const std::function<void(Tensor counter)>& body,
            Where where = Where::current()) const;
  /// Runs the body if the scalar is not 0.
  void when(const RightSide& condition, const std::function<void()>& body) const;
  /// The body is called at the first compile, when shapes are known, so it must own what it captures.
  void lazy(std::function<void()> body) const;

  /// Declares a function whose arguments will be like these: tensors of these shapes, functions of these
  /// signatures.
  Function function(const std::string& name, const std::vector<Argument>& like, FunctionOptions options = {},
                    Where where = Where::current()) const;

  /// One routine of these pieces of code, or of these tensors' forward code, in this order.
  template <std::convertible_to<Code>... Parts>
  Routine compile(const CompileOptions& options, const Parts&... parts) const {
    return {*this, sequence({Code(parts)...}), options};
  }
  template <std::convertible_to<Code>... Parts>
  Routine compile(const Parts&... parts) const {
    return compile(CompileOptions{}, parts...);
  }

 private:
  friend detail::Internals;
  explicit Graph(std::shared_ptr<detail::GraphState> state, std::nullptr_t) : state_(std::move(state)) {}
  CopiedOnMove<std::shared_ptr<detail::GraphState>> state_;
};

/// A prefix for names: `(g.scope() / "blocks" / 2).param("weight")` is "blocks.2.weight".
class Scope {
 public:
  Scope operator/(const std::string& child) const { return {graph_, name(child)}; }
  Scope operator/(size_t child) const { return *this / std::to_string(child); }

  const std::string& name() const { return prefix_; }
  std::string name(const std::string& child) const { return prefix_.empty() ? child : prefix_ + '.' + child; }
  const Graph& graph() const { return graph_; }

  Tensor param(const std::string& child, const OpenShape& shape = {}, Initializer init = init::fan_in(),
               Where where = Where::current()) const {
    return graph_.param(name(child), shape, std::move(init), where);
  }
  Tensor state(const std::string& child, const Shape& shape = {}, StateOptions options = {},
               Where where = Where::current()) const {
    return graph_.state(name(child), shape, std::move(options), where);
  }

 private:
  friend Graph;
  Scope(Graph graph, std::string prefix) : graph_(std::move(graph)), prefix_(std::move(prefix)) {}
  Graph graph_;
  CopiedOnMove<std::string> prefix_;
};

}  // namespace graft
