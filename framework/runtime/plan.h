#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace graft {

/// A matmul, a convolution, or a loop of fused vector code. Tensors go by their origin names.
struct StageInfo {
  std::string kind;  ///< "fused", "matmul", "quantise", "convolution", ...
  /// Of a convolution: a method such as "winograd", or oneDNN's name. "tasks" for a matmul that is cut into
  /// them. "tiles" for vector code that is no machine code, "i64" for a loop on 64 bits, and "marked rows"
  /// for a loop that skips rows.
  /// A matmul in a narrow precision starts with that, as in "bf16" and "int8 tasks".
  std::string implementation;
  std::vector<std::string> writes;
  std::vector<std::string> reads;
  double flops = 0;    ///< Of a matmul or a convolution, each time that it runs.
  double bytes = 0;    ///< That it reads and writes.
  double seconds = 0;  ///< From a profile or a simulation: in a whole run, on the slowest thread.
};

/// What the fuser was offered as one piece: a tensor, with those that it embeds as their only consumer.
struct CandidateInfo {
  std::string head;
  /// Why nothing embeds the head: "root", "shared", "stored", "library call", "reduction" or "last".
  std::string reason;
  std::vector<std::string> embeds;
};

/// One step of a compiled routine: stages that run together, a slice of their rows at a time.
struct KernelInfo {
  std::vector<StageInfo> stages;
  std::vector<std::string> stores;  ///< What it leaves in memory. Other values stay in registers or in cache.
  /// What it was made of. A candidate that the fuser had to cut is in several kernels, each with its part.
  std::vector<CandidateInfo> candidates;
  int threads = 1;
  int64_t calls = 0;        ///< From a profile or a simulation: how often a run calls it,
  double seconds = 0;       ///< and for how long in all.
  double busy_seconds = 0;  ///< From a simulation: the time that its threads work, added up.
};

/// What a plan was simulated for. Its times are then estimates, which leave out that cores share the memory's
/// bandwidth and a power budget, and all exchanges between replicas.
struct Simulation {
  int threads = 1;
  /// Of the plan that one thread would get, so work that comes from cutting counts against the speed-up.
  double one_thread_seconds = 0;
};

/// What a routine is for one binding of its sizes.
struct Plan {
  std::vector<KernelInfo> kernels;  ///< In order of the code. One in a loop or a function is listed once.
  size_t distinct_kernels = 0;  ///< The stages that were compiled. Those of equal structure share their code.
  int64_t arena_bytes = 0;
  std::optional<Simulation> simulation;  ///< Set by `Routine::simulate`.

  /// Of a whole run, from a profile or a simulation.
  double seconds() const;
  /// Over one thread. Throws unless the plan is a simulation.
  double simulated_speedup() const;
  /// Whether a kernel leaves the tensor of this name in memory.
  bool stores(const std::string& name) const;
  /// Of all kernels.
  std::vector<StageInfo> stages() const;
};

/// What a printed plan lists under each kernel.
enum class PlanView : uint8_t {
  stages,  ///< With times and rates if the plan is a profile or a simulation.
  candidates,
  losses,  ///< Of a simulation: only the kernels that leave threads idle for longest.
};

std::string to_string(const Plan& plan, PlanView view = PlanView::stages);

}  // namespace graft
