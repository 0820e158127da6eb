#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "framework/runtime/communicator.h"
#include "framework/runtime/kernel.h"

namespace graft::runtime {

/// Watches a run. Nothing here is needed to get results.
struct Observer {
  std::vector<KernelInfo>* profile = nullptr;
  /// Called before and after each kernel, with the address of every node.
  std::function<void(const ir::Function& kernel, bool has_run, void* const* addresses)> on_kernel;
};

/// A fused and lifted program, bound to kernels.
class Executable {
 public:
  /// The program must outlive it. It may run only where oneDNN is sure to get the schedule's library threads.
  Executable(const ir::Program& program, ProgramSchedule schedule, const Backend& backend,
             Communicator* replicas);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable() = default;

  Plan plan() const;
  /// Frees what only `plan` and a profile need.
  void drop_descriptions();
  int64_t arena_bytes() const { return memory_.bytes + workspace_offsets_.back(); }

  /// Before a run, it needs an arena of that size, and the address of each node that is no temporary.
  void attach(std::byte* arena);
  void*& address(ir::NodeId node) { return addresses_[static_cast<size_t>(node)]; }

  void run(const Observer* observer = nullptr);

 private:
  struct Callable;
  /// What a node that stands for a function points to.
  struct Closure {
    Callable* callable = nullptr;
    std::vector<void*> bound;
  };
  /// One call of a function that is no kernel.
  struct Frame {
    /// The new addresses of its parameters and locals, and during the call the old ones.
    std::vector<void*> swapped;
    /// For those of its arguments that are partial applications.
    std::vector<Closure> closures;
  };
  struct Callable {
    const ir::Function* function = nullptr;
    Kernel* kernel = nullptr;
    size_t kernel_number = 0;
    Closure closure;
    std::vector<Frame> frames;
    /// How many of its calls are under way.
    size_t depth = 0;
  };

  /// Statements of the main code that run with the team standing by, or without it.
  struct Stretch {
    std::span<const ir::Statement> code;
    bool has_team = false;
  };
  /// What some code asks of threads.
  struct Needs {
    bool has_phases = false;
    bool starts_threads = false;
  };

  void add_function(const ir::Function& function);
  void add_kernels(std::span<const ir::Statement> code, ProgramSchedule& schedule,
                   std::set<ir::NodeId>& seen);
  Kernel& kernel_of(Callable& callable, ProgramSchedule& schedule);
  void lay_out_workspaces();
  void add_needs(const ir::Statement& statement, Needs& needs, std::set<ir::NodeId>& seen) const;
  void find_stretches();
  void run(std::span<const ir::Statement> code);
  void run(const ir::Loop& loop);
  void run(const ir::When& when);
  void run(const ir::Call& call);
  void* address_of(const ir::Argument& argument, Closure& closure);
  void fill_frame(Frame& frame, const ir::Call& call, const Closure& callee);
  void swap_addresses(Frame& frame, const ir::Function& function);
  void run_kernel(Callable& callable);
  void run(const ir::Exchange& exchange);

  const ir::Nodes& nodes_;
  std::span<const ir::Statement> main_;
  MemoryPlan memory_;
  const Backend& backend_;
  Communicator* replicas_;
  int sums_under_way_ = 0;
  StageCache stages_;
  std::deque<Kernel> kernels_;
  std::map<ir::NodeId, Callable> callables_;
  std::optional<Team> team_;
  std::vector<Stretch> stretches_;
  /// Where each thread's workspace starts, after the temporaries, and where the last one ends.
  std::vector<int64_t> workspace_offsets_;
  std::vector<std::byte*> workspaces_;
  std::vector<void*> addresses_;
  std::byte* arena_ = nullptr;
  const Observer* observer_ = nullptr;
};

}  // namespace graft::runtime
