#pragma once

#include <concepts>
#include <optional>

#include "framework/base/precision.h"
#include "framework/runtime/plan.h"
#include "framework/tensor/code.h"

namespace graft {

enum class Backend : uint8_t {
  fused,        ///< Matmuls, convolutions and fused vector kernels.
  unfused,      ///< The same with a kernel for each statement.
  interpreter,  ///< The slow reference that defines what code means.
};

struct CompileOptions {
  /// Intermediates to keep in memory, with their gradients, so that they can be read after a run.
  std::vector<Tensor> keep;
  /// Instead of the graph's.
  std::optional<Backend> backend;
  /// A routine is specialised for the sizes that are bound, and keeps the plans that it used last.
  size_t max_plans = 64;
  /// Lets a small routine that looks rows up along a symbol, as a graph network does, pad that axis, so that
  /// one plan serves many sizes. Unless it is set, all but the first sizes are padded, as those may be the
  /// only ones. Set it either way if a run's last bits must not depend on which run came first.
  std::optional<bool> round_sizes;
  /// Instead of the graph's.
  std::optional<Precision> precision;
};

/// What an input, an output, a run-time scalar or a size is in one run. Memory is borrowed. An input is
/// copied only if the run might write where it lies, as with a result of the run before.
struct Binding {
  /// The number of elements tells one size that is a symbol. For more, pass `dims` or bind the sizes.
  Binding(const Tensor& input, std::span<const float> values, std::span<const int64_t> shape = {})
      : tensor(input), data(values.data()), count(std::ssize(values)), dims(shape) {}
  Binding(const Tensor& input, std::span<const int32_t> values, std::span<const int64_t> shape = {})
      : tensor(input), type(ElementType::i32), data(values.data()), count(std::ssize(values)), dims(shape) {}
  Binding(const Tensor& input, std::span<const int64_t> values, std::span<const int64_t> shape = {})
      : tensor(input), type(ElementType::i64), data(values.data()), count(std::ssize(values)), dims(shape) {}
  Binding(const Tensor& input, std::span<const bool> values, std::span<const int64_t> shape = {})
      : tensor(input),
        type(ElementType::boolean),
        data(values.data()),
        count(std::ssize(values)),
        dims(shape) {}
  /// Fills state, such as a `Graph::scalar` or `Graph::symbol`, before the run. The run keeps its value
  /// whatever runs on other threads bind.
  Binding(const Tensor& scalar, ExactNumber value) : tensor(scalar), number(value) {}
  Binding(const Tensor& scalar, std::integral auto value)
      : Binding(scalar, static_cast<ExactNumber>(value)) {}
  Binding(const Size& symbol, int64_t value) : size(symbol), count(value) {}

  Tensor tensor;
  Size size;
  ElementType type = ElementType::f32;
  const void* data = nullptr;
  int64_t count = 0;
  std::span<const int64_t> dims;
  std::optional<ExactNumber> number;
  bool is_output = false;
};

/// Makes the run compute a tensor that it could be asked for straight into the caller's memory, which must
/// have exactly its size. It may be an input's memory, but no other output's and none that the routine uses.
Binding output_to(const Tensor& result, std::span<float> memory);
Binding output_to(const Tensor& result, std::span<int32_t> memory);
Binding output_to(const Tensor& result, std::span<int64_t> memory);
Binding output_to(const Tensor& result, std::span<bool> memory);

/// A list of bindings, in braces or in a container.
struct Bindings : std::span<const Binding> {
  using span::span;
  Bindings(std::initializer_list<Binding> list) : span(list.begin(), list.size()) {}
};

/// The first statement of a run that made a NaN or an infinity out of values that had none.
struct NanReport {
  std::string tensor;     ///< What it wrote, by origin name.
  Where tensor_where;     ///< Where that was built.
  Where statement_where;  ///< Where the statement was written.
  std::string message;    ///< All of this, and the statement.
};

/// What a run would need, in bytes.
struct MemoryUse {
  int64_t arena = 0;    ///< For the routine's temporaries and results.
  int64_t process = 0;  ///< At its peak: the arena, the graph's stored tensors, and all else.
  int64_t limit = 0;    ///< `GraphOptions::memory`, or else what the process has and could still get.

  bool fits() const { return process <= limit; }
};

/// Compiled code. Routines of a graph share its parameters, their gradients and its state, and nothing else.
/// One routine runs on one thread at a time; for more, give each thread a `clone`.
class Routine {
 public:
  Routine(const Graph& graph, const Code& code, const CompileOptions& options = {});
  Routine(Routine&&) noexcept;
  Routine& operator=(Routine&&) noexcept;
  ~Routine();

  /// The same code with a workspace of its own.
  Routine clone() const;

  /// Every input that the code reads must be bound. A run with sizes that it has a plan for allocates
  /// no tensor memory.
  void run(Bindings bindings = {});
  /// Plans ahead for a run with the sizes that these bindings give, and returns the bytes of the arena that
  /// it will need, without allocating them. The last run's results can no longer be read.
  int64_t prepare(Bindings bindings);
  /// Says that a run with the sizes that these bindings give is to come. When the routine next changes plans,
  /// it makes those of all announced runs, on several threads at once. This changes no result.
  void announce(Bindings bindings);
  /// Of the last run or `prepare`. If it does not fit, no other plan for those sizes needs less.
  MemoryUse memory_use() const;
  /// Frees the arena, which the graph's routines share, until the next run. The budget then measures anew
  /// what else the process holds, such as data that were loaded since the first run.
  void release_memory();

  // What the last run left. A tensor can be read if it is stored, if the code consumed it or if it was kept.

  /// Valid until the next run.
  std::span<const float> floats(const Tensor& tensor) const;
  std::span<const int32_t> integers(const Tensor& tensor) const;
  std::span<const int64_t> integers64(const Tensor& tensor) const;
  std::vector<float> read(const Tensor& tensor) const;
  /// An exact copy of integers or bools of any type.
  std::vector<int64_t> read_integers(const Tensor& tensor) const;
  std::vector<float> read_grad(const Tensor& tensor) const;
  /// The only element, of any type. It rounds an i64 past 2^53.
  double item(const Tensor& tensor) const;
  std::vector<int64_t> dims(const Tensor& tensor) const;
  /// The tensor with its name, axes and values.
  std::string to_string(const Tensor& tensor) const;

  // Seeing inside. Sizes that are left out are those of the last run. A size that neither the routine
  // nor an input has is an error. None of these changes the graph's values.

  /// The sizes that it has plans for, the last run's first.
  std::vector<SizeValues> planned_sizes() const;
  /// The kernels and the memory need. It allocates no arena.
  Plan plan(const SizeValues& sizes = {}) const;
  /// The plan for this many threads, which the machine need not have, with estimated times and the simulated
  /// speed-up. 0 is the graph's own number. Nothing runs.
  Plan simulate(int threads = 0, const SizeValues& sizes = {}) const;
  /// The code after the named pass, one of `pass_names()`.
  std::string code(const std::string& pass = "gather", const SizeValues& sizes = {}) const;
  /// The flow of data, with a box around each kernel, in Graphviz's DOT language.
  std::string dot(const SizeValues& sizes = {}) const;
  /// The plan with each kernel's median time, over runs on a copy of the graph's values.
  Plan profile(Bindings bindings, int runs = 20) const;
  /// Runs statement by statement on a copy of the graph's values.
  std::optional<NanReport> find_nan(Bindings bindings = {}) const;

  static std::vector<std::string> pass_names();

 private:
  struct State;
  explicit Routine(std::unique_ptr<State> state);
  /// Throws if the routine was moved from.
  State& state() const;

  std::unique_ptr<State> state_;
};

/// Compiles and runs the tensor's forward code once. For a quick look: it leaves the roots as they are.
std::vector<float> evaluate(const Tensor& tensor, Bindings bindings = {});

}  // namespace graft
