#include "tests/ops/export_cases.h"

#include "framework/tensor/scan.h"
#include "models/layers/recurrent.h"

namespace graft::test {
namespace {

using X = const Tensors&;
using Dims = std::vector<std::vector<int64_t>>;
using Use = std::function<void(const ExportCase&)>;

// The first carry's next value is known before the second has read its present one.
Tensor two_carries(X x, const ScanOptions& options) {
  const Tensor start = pick(x[0], options.axis, 0);
  const auto body = [](const ScanStep& step) {
    const Tensor mixed = tanh(step.carries[0] * step.carries[1] + step.index);
    return ScanResult{.carries = {step.slices[0], mixed}, .outputs = {mixed * 2}};
  };
  const ScanResult result = scan({start, start + 1}, {x[0]}, body, options);
  return concat({result.outputs[0], unsqueeze(result.carries[1], options.axis)}, options.axis);
}

Tensor nested_scans(X x) {
  const auto inner = [](const ScanStep& step) {
    const Tensor next = 0.5 * step.carries[0] + step.slices[0];
    return ScanResult{.carries = {next}, .outputs = {next}};
  };
  const auto outer = [&](const ScanStep& step) {
    const ScanResult row = scan(step.carries, {cumsum(step.slices[0], 0)}, inner);
    return ScanResult{.carries = row.carries, .outputs = row.outputs};
  };
  return scan({pick(pick(x[0], 0, 0), 0, 0)}, {x[0]}, outer).outputs[0];
}

// Each reads a carry or a slice directly, and is a carry or an output itself.
Tensor standard_functions_in_a_scan(X x) {
  const auto body = [](const ScanStep& step) {
    const Tensor weights = softmax(step.carries[0], 0);
    return ScanResult{.carries = {gelu(step.slices[0])},
                      .outputs = {weights, layer_norm(step.carries[0], {}, {})}};
  };
  const ScanResult result = scan({pick(x[0], 0, 0)}, {x[0]}, body);
  return result.outputs[0] + result.outputs[1];
}

template <class Layer>
Tensor with_lengths(X x) {
  const Tensor sequences = reshape(x[0], {.batch = {x[0].size(0), x[0].size(1)}, .output = {x[0].size(2)}});
  const Tensor lengths = cast(abs(pick(pick(x[0], 1, 0), 1, 0)) * 5, ElementType::i32);
  const Recurrence result = Layer(x[0].graph().scope() / "layer", 6, 5)(sequences, lengths);
  return concat({result.outputs, unsqueeze(result.last, 1)}, 1);
}

Tensor own_op(X x, const Shape& shape, const std::function<void(const Slots&, Index, Index, Index)>& code) {
  const Indices at = iterate(x[0].sizes());
  return make_op({.name = "own",
                  .operands = x,
                  .shape = shape,
                  .grad = GradSpec::prohibit,
                  .forward = [&](const Slots& s) { code(s, at[0], at[1], at[2]); }});
}

// Close together, and too large for f32 to tell apart.
Tensor large_integers(X x) { return cast(4 * x[0], ElementType::i32) + 20'000'001; }

Tensor integer_arithmetic(X x) {
  const Tensor a = large_integers(x);
  const Tensor b = flip(a, 2);
  const Tensor chosen = where(a < b, abs(-a), clamp(floor(b), 20'000'001, 20'000'003));
  return chosen + relu(a - b) * sign(a) + pow(a - b, 3) + a * equal(a, b);
}

Tensor integer_reductions(X x) {
  const Tensor a = large_integers(x);
  const ReduceOptions last{.axes = {2}};
  const Tensor products = einsum("ijk,ijk->ij", a, sign(a - flip(a, 2)));
  return sum(a, last) + max(a, last) + min(a, last) + argmax(a) + pick(cumsum(a, 2), 2, -1) + products;
}

Tensor integer_moves(X x) {
  const Tensor a = large_integers(x);
  const Tensor added = scatter_add(a, 2, clamp(a - 20'000'001, 0, 1), a);
  return pad(added, {{.axis = 1, .before = 1}}, 20'000'003);
}

Tensor narrow_casts(X x) {
  const Tensor floats = cast(x[0], ElementType::bf16) - cast(x[0], ElementType::f16);
  const Tensor scaled = round(200 * x[0]);
  return 100 * floats + cast(scaled, ElementType::i8) + cast(scaled, ElementType::u8);
}

// They take one input of [3, 4, 5].
Cases own_cases() {
  using I = const Index&;
  const auto own = [](void (*code)(const Slots&, I, I, I)) {
    return [=](X x) { return own_op(x, x[0].shape(), code); };
  };
  return {
      {"scan", [](X x) { return two_carries(x, {}); }},
      {"scan_reversed", [](X x) { return two_carries(x, {.axis = 2, .reversed = true}); }},
      {"scan_nested", nested_scans},
      {"scan_standard_functions", standard_functions_in_a_scan},
      {"integer_arithmetic", integer_arithmetic},
      {"integer_reductions", integer_reductions},
      {"integer_moves", integer_moves},
      {"narrow_casts", narrow_casts},
      {"lstm", with_lengths<Lstm>},
      {"gru", with_lengths<Gru>},
      {"conv_depthwise",
       [](X x) {
         return conv1d(x[0], x[0].graph().param("filter", {.input = {1, 3}, .output = {4}}), {},
                       {.groups = 4});
       }},
      {"own_read_past_the_end", own([](const Slots& s, I i, I j, I k) {
         s.v = 7;
         s.v(i, j, k) = s.v1(i, j + 1, k - 2);
       })},
      {"own_write_past_the_end",
       own([](const Slots& s, I i, I j, I k) { s.v(i, j - 1, 2 * k) = s.v1(i, j, k); })},
      {"own_colliding_writes", own([](const Slots& s, I i, I j, I k) {
         s.v = 0.5;
         s.v(i, 0, j + k).max_with(s.v1(i, j, k));
         s.v(i, 1, j + k) *= s.v1(i, j, k);
         s.v(i, 2, j + k) -= s.v1(i, j, k);
       })},
      {"own_accumulators", own([](const Slots& s, I i, I j, I k) {
         s.v = abs(s.v1) + 0.5;
         s.v.raise_to(s.v1);
         s.v(i, j, 0) /= 2 + s.v1(i, j, k);
         s.v.reset() += s.v - 1;
         s.v.gate(s.v1);
       })},
      {"own_product_with_spare_axes", [](X x) { return einsum("ijk,ljm->il", x[0], x[0]); }},
      {"own_loop_over_the_result",
       [](X x) {
         return own_op(x, x[0].shape(), [&](const Slots& s, I /*i*/, I j, I k) {
           s.v = s.v1;
           x[0].graph().loop(x[0].size(0) - 1, [&](const Tensor& row) {
             s.v(lookup(row) + 1, j, k) += 0.5 * s.v(lookup(row), j, k);
           });
         });
       }},
  };
}

void use_with_each_sizing(const std::string& name, const TensorFunction& function, const Dims& inputs,
                          const Use& use) {
  for (const std::string_view sizing : {"fixed", "batch", "free"}) {
    ExportCase each{text(name, ' ', sizing), Graph()};
    for (const std::vector<int64_t>& dims : inputs) {
      Shape shape;
      for (const int64_t dim : dims) {
        const bool is_free =
            sizing == "free" || (sizing == "batch" && each.inputs.empty() && shape.rank() != 1);
        shape.output.emplace_back(is_free && dim > 1 ? Graph::size(text('n', dim)) : Size(dim));
        if (is_free && dim > 1) each.sizes[text('n', dim)] = dim;
      }
      each.inputs.push_back(each.graph.input(text('x', each.inputs.size()), shape));
    }
    each.result = function(each.inputs);
    use(each);
  }
}

}  // namespace

void for_each_export_case(const Use& use) {
  Cases cases;
  for (auto& family : operator_cases()) cases.merge(family.second);
  // They are in Mode::train, and are refused.
  cases.erase("batch_norm");
  cases.erase("image_block");

  const Fixture fixture("operators.bin");
  for (const auto& entry : fixture.arrays()) {
    const auto found = cases.find(entry.first.substr(0, entry.first.find(" @ ")));
    if (found == cases.end() || !entry.first.ends_with(": value")) continue;
    const std::string key = entry.first.substr(0, entry.first.rfind(':'));
    Dims inputs;
    while (fixture.arrays().contains(gradient_key(key, inputs.size())))
      inputs.push_back(fixture[gradient_key(key, inputs.size())].dims);
    use_with_each_sizing(key, found->second, inputs, use);
  }
  for (const auto& [name, function] : own_cases()) use_with_each_sizing(name, function, {{3, 4, 5}}, use);
}

}  // namespace graft::test
