#include "framework/parallel/world.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/parallel/collectives.h"
#include "framework/parallel/mpi/module.h"
#include "framework/parallel/replica_machine.h"
#include "framework/runtime/cores.h"

namespace graft {
namespace {

int64_t number_in_environment(const char* name, int64_t otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : std::strtoll(value, nullptr, 10);
}

// A rank can join once. When that process has left, the launcher closes the connection that the rank's script
// hands on to its next command.
bool launcher_has_hung_up() {
  pollfd connection{.fd = static_cast<int>(number_in_environment("PMI_FD", -1))};
  return ::poll(&connection, 1, 0) == 1 && (connection.revents & POLLHUP) != 0;
}

// MPI has no way to ask this before it is started, so it is read from what the launchers set.
int64_t launched_ranks() {
  if (number_in_environment("GRAFT_MPI", 1) == 0 || launcher_has_hung_up()) return 1;
  const bool has_pmix = std::getenv("PMIX_RANK") != nullptr;
  const int64_t by_slurm = has_pmix ? number_in_environment("SLURM_STEP_NUM_TASKS", 1) : 1;
  return number_in_environment("OMPI_COMM_WORLD_SIZE", number_in_environment("PMI_SIZE", by_slurm));
}

std::shared_ptr<Communicator> load_mpi() {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&load_mpi), &library);
  const auto path = std::filesystem::path(library.dli_fname).replace_filename("libgraft_mpi.so");
  // Global, since an MPI library's own plug-ins look for its symbols.
  void* const module = ::dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* const join = module == nullptr ? nullptr : ::dlsym(module, "graft_join_mpi");
  if (join == nullptr)
    throw Error(
        text("this process is one of several ranks, but Graft was built without MPI or cannot load it: ",
             ::dlerror()));
  return std::shared_ptr<Communicator>(reinterpret_cast<decltype(&graft_join_mpi)>(join)());
}

struct Placement {
  std::array<char, 256> host{};
  cpu_set_t cores = runtime::usable_cores();
  std::optional<runtime::CpuQuota> quota = runtime::cpu_quota();

  bool shares_cores_with(const Placement& other) const {
    cpu_set_t both;
    CPU_AND(&both, &cores, &other.cores);
    return host == other.host && CPU_COUNT(&both) > 0;
  }
  bool shares_quota_with(const Placement& other) const {
    return host == other.host && quota && other.quota && quota->group == other.quota->group;
  }
};

// The smallest share, since sums that are split over other numbers of threads round differently.
int share_of_cores(Communicator& ranks) {
  Placement own;
  ::gethostname(own.host.data(), own.host.size() - 1);
  int64_t on_these_cores = 0;
  int64_t in_this_quota = 0;
  for (const Placement& other : all_gather(ranks, own)) {
    if (own.shares_cores_with(other)) ++on_these_cores;
    if (own.shares_quota_with(other)) ++in_this_quota;
  }
  int64_t share = CPU_COUNT(&own.cores) / std::max<int64_t>(on_these_cores, 1);
  if (own.quota) share = std::min(share, own.quota->cores / in_this_quota);
  const int64_t threads = std::max<int64_t>(number_in_environment("OMP_NUM_THREADS", share), 1);
  return static_cast<int>(std::ranges::min(all_gather(ranks, threads)));
}

cpu::NarrowInstructions instructions_of_all(Communicator& ranks) {
  const cpu::NarrowInstructions own = cpu::narrow_instructions();
  return {.bf16 = !on_any_rank(ranks, !own.bf16), .int8 = !on_any_rank(ranks, !own.int8)};
}

struct JoinedJob {
  World world;
  cpu::NarrowInstructions multiplies;
};

// Null until this process has joined a job.
std::atomic<const JoinedJob*> joined_job = nullptr;

JoinedJob join_job(int64_t launched) {
  const std::shared_ptr<Communicator> ranks = load_mpi();
  if (ranks->size() != launched) {
    throw Error(text("the launcher started ", launched, " ranks, but MPI sees ", ranks->size(),
                     ": use the launcher of the MPI that Graft was built with"));
  }
  ::setenv("GRAFT_MPI", "0", 1);  // A program that this one starts inherits the launcher's variables.
  const int threads = share_of_cores(*ranks);
  return {.world = {.ranks = ranks, .threads = threads}, .multiplies = instructions_of_all(*ranks)};
}

}  // namespace

World world() {
  static const int64_t launched = launched_ranks();
  if (launched < 2) return {local_replicas(1).front()};
  static const JoinedJob job = join_job(launched);
  joined_job = &job;
  return job.world;
}

scheduler::Machine machine_of(const Communicator& replicas, int threads) {
  scheduler::Machine machine = scheduler::this_machine(threads, replicas.size());
  const JoinedJob* const job = joined_job;
  if (job != nullptr && job->world.ranks.get() == &replicas) machine.multiplies = job->multiplies;
  return machine;
}

}  // namespace graft
