// Frozen parameters that are held as bf16 or f16 behave as f32 ones with the same values do.
#include <atomic>
#include <thread>

#include "framework/base/elements.h"
#include "framework/tensor/snapshot.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class NarrowParameters : public OnEachBackend {
 protected:
  /// It spans several pages, which widening gives back.
  Tensor narrow_weight(const std::string& name, ElementType type = ElementType::bf16) const {
    const Tensor weight = random_param(name, {.input = {80}, .output = {96}});
    weight.freeze();
    weight.store_as(type);
    return weight;
  }

  Floats product_with(const Floats& values) const {
    twin.write(values);
    return evaluate(matmul(twin, x));
  }

  Tensor x =
      g.state("x", {.batch = {2}, .output = {80}}, {.init = init::uniform(-1, 1), .saved = Saved::never});
  Tensor twin = random_param("twin", {.input = {80}, .output = {96}});
};
INSTANTIATE_ON_EACH_BACKEND(NarrowParameters);

TEST_P(NarrowParameters, HoldTheirInitializersValuesRounded) {
  for (const ElementType type : {ElementType::bf16, ElementType::f16}) {
    const std::string name(to_string(type));
    const Tensor w = narrow_weight(name, type);
    const Graph wide({.seed = 1});
    Floats wanted = wide.param(name, OpenShape::exactly(w.shape()), init::uniform(-1, 1)).read();
    for (float& value : wanted) value = static_cast<float>(as_stored(type, value));

    EXPECT_THAT(evaluate(matmul(w, x)), are_near(product_with(wanted)));
    EXPECT_EQ(evaluate(w), wanted);
    EXPECT_EQ(w.type(), ElementType::f32);
    EXPECT_EQ(w.stored_type(), type);
  }
}

TEST_P(NarrowParameters, AreWidenedUnderRoutinesThatStayRight) {
  const Floats thirds(80 * 96, 1.0F / 3);
  const std::map<std::string, std::function<void(const Tensor&)>> changes{
      {"floats", [](const Tensor& w) { std::ranges::fill(w.floats(), 1.0F / 3); }},
      {"bytes",
       [&](const Tensor& w) { std::ranges::copy(std::as_bytes(std::span(thirds)), w.bytes().begin()); }},
      {"write", [&](const Tensor& w) { w.write(thirds); }},
      {"fill", [](const Tensor& w) { w.fill(1.0F / 3); }},
      {"assign", [&](const Tensor& w) { run([&] { w.value() = 1.0F / 3; }); }}};
  const Floats wanted = product_with(thirds);
  for (const auto& [name, change] : changes) {
    const Tensor w = narrow_weight(name);
    const Tensor y = matmul(w, x);
    Routine forward = g.compile(y);
    forward.run();
    change(w);
    EXPECT_EQ(w.stored_type(), ElementType::f32) << name;
    forward.run();
    EXPECT_THAT(forward.read(y), are_near(wanted)) << name;
    EXPECT_EQ(forward.planned_sizes().size(), 1U) << name;
  }
}

TEST_P(NarrowParameters, AreWidenedWithoutLossAndThenStayWhereTheyAre) {
  const Tensor w = narrow_weight("w", ElementType::f16);
  const Floats before = w.read();
  w.freeze(false);
  EXPECT_EQ(w.stored_type(), ElementType::f32);
  const std::span<float> memory = w.floats();
  EXPECT_EQ(Floats(memory.begin(), memory.end()), before);
  w.freeze();
  EXPECT_REFUSED(w.store_as(ElementType::f16), "it has values already");
  w.write(before);
  EXPECT_EQ(w.floats().data(), memory.data());
}

TEST_P(NarrowParameters, StayNarrowForValuesThatTheyCanHold) {
  const Tensor w = narrow_weight("w");
  const Floats before = w.read();
  const Snapshot snapshot(g.scope());
  w.fill(0.5);
  EXPECT_EQ(w.read(), Floats(before.size(), 0.5));
  w.write(before);
  EXPECT_EQ(w.read(), before);
  w.fill(0);
  snapshot.restore(g.scope());
  EXPECT_EQ(w.read(), before);
  EXPECT_EQ(w.stored_type(), ElementType::bf16);

  w.fill(0.1);
  snapshot.restore(g.scope());
  EXPECT_EQ(w.read(), before);
}

TEST_P(NarrowParameters, CanBeReadWhileAnotherThreadRuns) {
  const Tensor w = narrow_weight("w");
  const Tensor y = matmul(w, x);
  const Floats wanted = product_with(w.read());
  std::atomic<int> runs = 0;
  const std::jthread server([&, own = g.compile(y).clone()]() mutable {
    for (; runs < 6; ++runs) {
      own.run();
      EXPECT_THAT(own.read(y), are_near(wanted));
    }
  });
  while (runs == 0) std::this_thread::yield();
  EXPECT_EQ(w.floats().size(), 80U * 96);
}

TEST_P(NarrowParameters, MustBeFrozenAndOfANarrowFloat) {
  EXPECT_REFUSED(twin.store_as(ElementType::bf16), "cannot be stored as bf16: only a frozen parameter can");
  EXPECT_REFUSED(x.store_as(ElementType::bf16), "only a frozen parameter can");
  EXPECT_REFUSED(narrow_weight("w", ElementType::i8), "choose bf16 or f16");
}

}  // namespace
}  // namespace graft::test
