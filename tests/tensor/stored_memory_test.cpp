// What the graph knows of its parameters: whether they may have changed, and which are frozen weights.
#include "framework/tensor/detail/stored_memory.h"

#include "framework/tensor/run/lower.h"
#include "framework/tensor/snapshot.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

using detail::Internals;

class Versions : public WithGraph {
 protected:
  std::optional<uint64_t> version() const { return version_of(*Internals::state(g), Internals::id(w)); }

  bool changes(const std::function<void()>& action) const {
    const uint64_t before = version().value();
    action();
    return version().value() != before;
  }

  Tensor w = param("w", {1, 2});
};

TEST_F(Versions, AdvanceWithEachWriteAndWithNothingElse) {
  Routine reads = g.compile(w * 2);
  Routine writes = g.compile(g.code("double", [&] { w.value() *= 2; }));
  const Function halve = g.function("halve", {w}).define([](const Parameters& p) { p[0] *= 0.5; });
  EXPECT_TRUE(changes([&] { w.write({3, 4}); }));
  EXPECT_TRUE(changes([&] { w.fill(5); }));
  EXPECT_TRUE(changes([&] { Snapshot(g.scope()).restore(g.scope()); }));
  EXPECT_TRUE(changes([&] { writes.run(); }));
  EXPECT_TRUE(changes([&] { writes.clone().run(); }));
  EXPECT_TRUE(changes([&] { run([&] { halve(w); }); }));
  EXPECT_FALSE(changes([&] {
    reads.run();
    EXPECT_EQ(w.read(), (Floats{10, 10}));
    EXPECT_EQ(reads.floats(w)[0], 10);
    const Snapshot copy(g.scope());
  }));
}

TEST_F(Versions, AreUnknownOnceTheMemoryIsHandedOut) {
  w.floats();
  w.fill(1);
  EXPECT_EQ(version(), std::nullopt);
}

TEST_F(Versions, OnlyAFrozenParameterThatIsNotWrittenIsAFrozenWeight) {
  const auto lowered = [&](const Code& code) {
    detail::GraphState& state = *Internals::state(g);
    return lower(state, gather(state, *Internals::steps(code), {}), {});
  };
  const auto is_frozen_in = [&](const Code& code) {
    const detail::Lowered made = lowered(code);
    return made.program.nodes[made.nodes.at({Internals::id(w), detail::Field::value})].is_frozen_weight;
  };
  const Tensor loss = sum(w * w);
  EXPECT_FALSE(is_frozen_in(loss));
  const detail::Lowered while_trained = lowered(loss);

  w.freeze();
  EXPECT_TRUE(is_frozen_in(loss));
  EXPECT_FALSE(is_frozen_in(sequence({loss, g.code("decay", [&] { w.value() *= 0.5; })})));
  EXPECT_TRUE(is_current(*Internals::state(g), while_trained, Precision::f32));
  EXPECT_FALSE(is_current(*Internals::state(g), while_trained, Precision::int8));

  w.freeze(false);
  detail::keep_for_inference(w);
  EXPECT_TRUE(is_frozen_in(loss));
  EXPECT_FALSE(is_frozen_in(grad_update(loss)));
  EXPECT_FALSE(is_frozen_in(loss));
}

}  // namespace
}  // namespace graft::test
