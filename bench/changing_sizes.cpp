// What a new size costs. new_length/smollm plans a step of LoRA for a length that it has not seen.
// molecules/changing trains a small graph network on batches whose sizes all differ, and molecules/fixed on
// one.
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "bench/workload.h"
#include "framework/base/random.h"
#include "models/layers/linear.h"
#include "ops/ops.h"

namespace graft::bench {
namespace {

void time_new_length(benchmark::State& state, const Workload& workload) {
  const Graph graph;
  const std::unique_ptr<Model> model = model_of(workload, graph);
  const Size length = Graph::size("t");
  const Tensor tokens = graph.labels("x", {.batch = {workload.batch, length}});
  const Tensor labels = graph.labels("y", {.batch = {workload.batch, length}});
  const Tensor loss = cross_entropy((*model)(tokens, Mode::train), labels);
  Routine step = graph.compile(grad_update(loss), Optimizer(loss, workload.optimizer).update());

  // All lengths from half the context up, in an order that jumps about.
  constexpr int64_t jump = 37;
  const int64_t half = workload.model.context / 2;
  step.prepare({{length, workload.model.context}});
  for (int64_t round = 0; state.KeepRunning(); ++round) step.prepare({{length, half + round * jump % half}});
}

constexpr int64_t molecules_in_batch = 32;
constexpr int64_t kinds_of_atom = 28;
constexpr int64_t kinds_of_bond = 4;

// Many molecules as one graph. Each bond is two edges, one each way.
struct Molecules {
  std::vector<int32_t> atom_kinds;
  std::vector<int32_t> molecule_of_atom;
  std::vector<int32_t> bond_kinds;
  std::vector<int32_t> senders;
  std::vector<int32_t> receivers;
  std::vector<float> targets;
};

// Trees of 9 to 37 atoms with up to 5 more bonds, which close rings. Drug-like molecules have such sizes.
Molecules random_molecules(uint64_t seed) {
  uint64_t draws = 0;
  const auto below = [&](int64_t bound) {
    return static_cast<int32_t>(random_bits(stream_key(seed, "molecules"), draws++) % bound);
  };
  Molecules batch;
  const auto add_bond = [&](int32_t one, int32_t other) {
    batch.senders.insert(batch.senders.end(), {one, other});
    batch.receivers.insert(batch.receivers.end(), {other, one});
    batch.bond_kinds.insert(batch.bond_kinds.end(), 2, below(kinds_of_bond));
  };
  for (int32_t molecule = 0; molecule < molecules_in_batch; ++molecule) {
    const auto first = static_cast<int32_t>(batch.atom_kinds.size());
    const int32_t atoms = 9 + below(29);
    const int32_t rings = below(6);
    for (int32_t atom = 0; atom < atoms; ++atom) {
      batch.atom_kinds.push_back(below(kinds_of_atom));
      batch.molecule_of_atom.push_back(molecule);
      if (atom > 0) add_bond(first + atom, first + below(atom));
    }
    for (int32_t ring = 0; ring < rings; ++ring) add_bond(first + ring, first + below(atoms));
    batch.targets.push_back(static_cast<float>(rings));
  }
  return batch;
}

// Row i of the result is the sum of the rows whose id is i.
Tensor sum_by_id(const Tensor& rows, const Tensor& ids, const Size& count) {
  const Index row = iterate(rows.size(0));
  const Index column = iterate(rows.size(1));
  const auto forward = [&](const Slots& s) {
    s.v = 0;
    s.v(lookup(s.v2(row)), column) += s.v1(row, column);
  };
  return make_op({.name = "sum_by_id",
                  .operands = {rows, ids},
                  .shape = Shape{.batch = {count}, .output = {rows.size(1)}},
                  .forward = forward});
}

// A network that passes messages along the bonds, and its step of AdamW.
class MoleculeStep {
 public:
  double run(const Molecules& batch) {
    routine_.run({{atom_kinds_, batch.atom_kinds},
                  {molecule_of_atom_, batch.molecule_of_atom},
                  {bond_kinds_, batch.bond_kinds},
                  {senders_, batch.senders},
                  {receivers_, batch.receivers},
                  {targets_, batch.targets}});
    return routine_.item(loss_);
  }

 private:
  static constexpr int64_t width = 32;
  static constexpr int rounds = 4;

  static Tensor two_layers(const Scope& scope, const Tensor& x, int64_t outputs) {
    return Linear(scope / "out", outputs)(relu(Linear(scope / "in", width)(x)));
  }

  Tensor embedded(const std::string& name, int64_t kinds, const Tensor& ids) const {
    return embedding(graph_.param(name, {.output = {kinds, width}}, init::normal(0.1)), ids);
  }

  Tensor predictions() const {
    Tensor atoms = embedded("atom_table", kinds_of_atom, atom_kinds_);
    const Tensor bonds = embedded("bond_table", kinds_of_bond, bond_kinds_);
    for (int round = 0; round < rounds; ++round) {
      const Scope scope = graph_.scope() / text("round", round);
      const Tensor ends = concat({embedding(atoms, senders_), embedding(atoms, receivers_), bonds});
      const Tensor messages = two_layers(scope / "message", ends, width);
      const Tensor received = sum_by_id(messages, receivers_, atoms.size(0));
      atoms = atoms + two_layers(scope / "update", concat({atoms, received}), width);
    }
    return two_layers(graph_.scope() / "head", sum_by_id(atoms, molecule_of_atom_, molecules_in_batch), 1);
  }

  Graph graph_;
  Tensor atom_kinds_ = graph_.labels("atom_kinds", {.batch = {Graph::size("atoms")}});
  Tensor molecule_of_atom_ = graph_.labels("molecule_of_atom", {.batch = {Graph::size("atoms")}});
  Tensor bond_kinds_ = graph_.labels("bond_kinds", {.batch = {Graph::size("edges")}});
  Tensor senders_ = graph_.labels("senders", {.batch = {Graph::size("edges")}});
  Tensor receivers_ = graph_.labels("receivers", {.batch = {Graph::size("edges")}});
  Tensor targets_ = graph_.input("targets", {.batch = {molecules_in_batch}, .output = {1}});
  Tensor loss_ = mse(predictions(), targets_);
  Routine routine_ =
      graph_.compile(grad_update(loss_), Optimizer(loss_, AdamW::Options{.lr = 1e-4}).update());
};

void time_molecules(benchmark::State& state, uint64_t different_batches) {
  std::vector<Molecules> batches;
  for (uint64_t seed = 0; seed < different_batches; ++seed) batches.push_back(random_molecules(seed));
  MoleculeStep step;
  double loss = step.run(batches.front());
  for (size_t round = 1; state.KeepRunning(); ++round) loss = step.run(batches[round % batches.size()]);
  if (!std::isfinite(loss)) state.SkipWithError("the loss is not finite");
}

bool register_changing_sizes() {
  const auto add = [](const std::string& name, auto time, const auto& argument) {
    benchmark::RegisterBenchmark(name, time, argument)->UseRealTime()->Unit(benchmark::kMillisecond);
  };
  for (const Workload& workload : finetuning_workloads()) {
    if (workload.name == "smollm") add("new_length/smollm", time_new_length, workload);
  }
  add("molecules/fixed", time_molecules, uint64_t{1});
  add("molecules/changing", time_molecules, uint64_t{1000});
  return true;
}

[[maybe_unused]] const bool has_changing_sizes = register_changing_sizes();

}  // namespace
}  // namespace graft::bench
