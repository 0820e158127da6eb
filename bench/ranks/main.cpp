// Times a workload's step on the ranks that it is launched with, and prints a line of JSON.
// Usage: [mpiexec -n N] graft_bench_ranks WORKLOAD SECONDS SHARES, where a rank has 1/SHARES of the batch.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>

#include "bench/workload.h"
#include "framework/base/error.h"
#include "framework/io/json.h"
#include "framework/parallel/collectives.h"
#include "framework/parallel/world.h"

namespace graft::bench {
namespace {

double seconds_of(TrainingStep& step) {
  const auto start = std::chrono::steady_clock::now();
  if (!std::isfinite(step.run())) throw Error("the loss is not finite");
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median, after a quarter as long for warming up.
double median_step_ms(TrainingStep& step, double seconds, Communicator& ranks) {
  seconds_of(step);
  std::vector<double> times;
  for (const double length : {seconds / 4, seconds}) {
    times.clear();
    for (double spent = 0; on_any_rank(ranks, spent < length || times.size() < 7); spent += times.back())
      times.push_back(seconds_of(step));
  }
  std::ranges::sort(times);
  return 1e3 * times[times.size() / 2];
}

void measure(const std::string& name, double seconds, int shares) {
  const std::vector<Workload> workloads = standard_workloads();
  const auto found = std::ranges::find(workloads, name, &Workload::name);
  if (found == workloads.end()) throw Error(text("there is no workload ", name));
  if (shares < 1 || found->batch % shares != 0) throw Error("the shares must divide the batch");
  Workload workload = *found;
  workload.batch /= shares;
  TrainingStep step(workload);
  const std::shared_ptr<Communicator> ranks = world().ranks;
  const JsonObject figures{{"step_ms", median_step_ms(step, seconds, *ranks)},
                           {"samples", workload.batch * ranks->size()},
                           {"bytes", step.gradient_bytes()}};
  if (ranks->rank() == 0) std::cout << json_text(figures) << '\n';
}

}  // namespace
}  // namespace graft::bench

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw graft::Error("usage: graft_bench_ranks WORKLOAD SECONDS SHARES");
    graft::bench::measure(argv[1], std::stod(argv[2]), std::stoi(argv[3]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
