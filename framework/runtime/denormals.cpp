#include "framework/runtime/denormals.h"

#include <optional>

#include <omp.h>

namespace graft::runtime {
namespace {

// How many FlushDenormals live on this thread, and the settings that the outermost one found.
thread_local int flushes = 0;
thread_local FloatSettings host_settings = 0;

// A worker holds it from one parallel region to another.
thread_local std::optional<FlushDenormals> flush_of_worker;

template <class Action>
void on_workers(const Backend& backend, int team, const Action& action) {
  const HostFloatSettings host(backend);
#pragma omp parallel num_threads(team)
  if (omp_get_thread_num() != 0) action();
}

}  // namespace

FlushDenormals::FlushDenormals(const Backend& backend)
    : backend_(backend), before_(backend.exchange_float_settings(backend.flushing_settings())) {
  if (flushes == 0) host_settings = before_;
  ++flushes;
}

FlushDenormals::~FlushDenormals() {
  --flushes;
  backend_.exchange_float_settings(before_);
}

HostFloatSettings::HostFloatSettings(const Backend& backend)
    : backend_(backend), before_(backend.exchange_float_settings(host_settings)) {}

HostFloatSettings::~HostFloatSettings() { backend_.exchange_float_settings(before_); }

FlushOnWorkers::FlushOnWorkers(const Backend& backend, int team) : backend_(backend), team_(team) {
  on_workers(backend_, team_, [&] { flush_of_worker.emplace(backend); });
}

FlushOnWorkers::~FlushOnWorkers() {
  on_workers(backend_, team_, [] { flush_of_worker.reset(); });
}

}  // namespace graft::runtime
