#include "tests/ops/cases.h"

namespace graft::test {
namespace {

using X = const Tensors&;

Tensor positive(const Tensor& x) { return abs(x) + 0.5; }

// The fixtures' tensors have all their axes in the output row.
Tensor as_matrix(const Tensor& x) { return reshape(x, {.input = {x.size(1)}, .output = {x.size(0)}}); }
Tensor as_batch(const Tensor& x) {
  return reshape(x, {.batch = {x.size(0)}, .output = x.shape().after(1).axes()});
}

Tensor two(X x) { return x[0].graph().symbol("two", 2); }

// A size that is a symbol is named after its value.
int64_t value_of(const Size& size) {
  return size.is_number() ? size.number() : std::stoll(size.symbols()[0].substr(1));
}

Tensor integers(X x, const Sizes& sizes, uint32_t limit) {
  Shape shape;
  for (const Size& size : sizes) shape.output.emplace_back(value_of(size));
  return x[0].graph().constant(shape, formula_integers("integers", shape.elements().number(), limit));
}

// The same values, with a number for the size of this axis.
Tensor with_known_size(const Tensor& x, int axis) { return slice(x, axis, {.stop = value_of(x.size(axis))}); }

Cases pointwise() {
  return {
      {"neg", [](X x) { return -x[0]; }},
      {"abs", [](X x) { return abs(x[0]); }},
      {"square", [](X x) { return square(x[0]); }},
      {"sqrt", [](X x) { return sqrt(positive(x[0])); }},
      {"rsqrt", [](X x) { return rsqrt(positive(x[0])); }},
      {"exp", [](X x) { return exp(3 * x[0]); }},
      {"expm1", [](X x) { return expm1(x[0]); }},
      {"log", [](X x) { return log(positive(x[0])); }},
      {"log1p", [](X x) { return log1p(0.9 * x[0]); }},
      {"sin", [](X x) { return sin(7 * x[0]); }},
      {"cos", [](X x) { return cos(7 * x[0]); }},
      {"erf", [](X x) { return erf(3 * x[0]); }},
      {"lgamma", [](X x) { return lgamma(8 * x[0]); }},
      {"digamma", [](X x) { return digamma(positive(8 * x[0])); }},
      {"sign", [](X x) { return sign(x[0]); }},
      {"floor", [](X x) { return floor(4 * x[0]); }},
      {"clamp", [](X x) { return clamp(x[0], -0.3, 0.6); }},
      {"cast", [](X x) { return cast(4 * x[0], ElementType::i32); }},
      {"numbers_on_the_right", [](X x) { return ((x[0] + 2) * 3 - 1) / 4; }},
      {"numbers_on_the_left", [](X x) { return 1 - 3 * (2 / (2 + x[0])); }},
      {"pow_of_a_number", [](X x) { return pow(2, x[0]); }},
      {"pow_to_a_number", [](X x) { return pow(x[0], 3); }},
      {"relu", [](X x) { return relu(x[0]); }},
      {"leaky_relu", [](X x) { return leaky_relu(x[0], 0.2); }},
      {"elu", [](X x) { return elu(3 * x[0], 1.5); }},
      {"sigmoid", [](X x) { return sigmoid(8 * x[0]); }},
      {"tanh", [](X x) { return tanh(4 * x[0]); }},
      {"silu", [](X x) { return silu(8 * x[0]); }},
      {"softplus", [](X x) { return softplus(8 * x[0]); }},
      {"gelu", [](X x) { return gelu(4 * x[0]); }},
      {"gelu_tanh", [](X x) { return gelu_tanh(4 * x[0]); }},
      {"add", [](X x) { return x[0] + x[1]; }},
      {"sub", [](X x) { return x[0] - x[1]; }},
      {"mul", [](X x) { return x[0] * x[1]; }},
      {"div", [](X x) { return x[0] / positive(x[1]); }},
      {"pow", [](X x) { return pow(positive(x[0]), x[1]); }},
      {"atan2", [](X x) { return atan2(x[0], x[1]); }},
      {"maximum", [](X x) { return maximum(x[0], x[1]); }},
      {"minimum", [](X x) { return minimum(x[0], x[1]); }},
      {"comparisons",
       [](X x) { return (x[0] < x[1]) + 2 * (x[0] <= 0.5) + 4 * (x[1] > 0) + 8 * (x[0] >= x[1]); }},
      {"equality", [](X x) { return equal(sign(x[0]), sign(x[1])) + 2 * not_equal(floor(x[0]), 0); }},
      {"where", [](X x) { return where(x[0] > 0.2, x[0], x[1]) + where(x[1] > 0, 2, x[0]); }},
  };
}

Cases reductions() {
  Cases cases{
      {"variance_uncorrected", [](X x) { return variance(x[0], {.axes = {1}, .correction = 0}); }},
      {"argmax", [](X x) { return argmax(x[0]); }},
      {"argmax_of_ties", [](X x) { return argmax(floor(2 * x[0]), 1); }},
      {"argmin", [](X x) { return argmin(x[0], 0); }},
      {"cumsum_first", [](X x) { return cumsum(x[0], 0); }},
      {"cumsum_last", [](X x) { return cumsum(x[0], -1); }},
      {"cumprod_first", [](X x) { return cumprod(x[0], 0); }},
      {"cumprod_with_zeros", [](X x) { return cumprod(tanh(x[0]) * (abs(x[0]) > 0.2), -1); }},
      {"softmax", [](X x) { return softmax(5 * x[0]); }},
      {"softmax_middle", [](X x) { return softmax(5 * x[0], 1); }},
      {"log_softmax", [](X x) { return log_softmax(5 * x[0]); }},
      {"log_softmax_first", [](X x) { return log_softmax(5 * x[0], 0); }},
  };
  const std::map<std::string, ReduceOptions> variants{
      {"_all", {}}, {"_last", {.axes = {-1}}}, {"_kept", {.axes = {0, 2}, .keep_axes = true}}};
  for (const auto& [suffix, over] : variants) {
    cases["sum" + suffix] = [over](X x) { return sum(x[0], over); };
    cases["mean" + suffix] = [over](X x) { return mean(x[0], over); };
    cases["max" + suffix] = [over](X x) { return max(x[0], over); };
    cases["min" + suffix] = [over](X x) { return min(x[0], over); };
    cases["logsumexp" + suffix] = [over](X x) { return logsumexp(5 * x[0], over); };
    cases["l2_norm" + suffix] = [over](X x) { return l2_norm(x[0], over); };
    cases["variance" + suffix] = [over](X x) { return variance(x[0], {over.axes, over.keep_axes}); };
  }
  return cases;
}

Cases movement() {
  const auto product_of = [](const Tensors& parts) { return parts[0] * parts[1]; };
  return {
      {"reshape", [](X x) { return reshape(x[0], {2, inferred}); }},
      {"flatten", [](X x) { return flatten(x[0]); }},
      {"unflatten", [](X x) { return unflatten(x[0], 1, {inferred, 2}); }},
      {"squeeze", [](X x) { return squeeze(unsqueeze(unsqueeze(x[0], 1), -1), 1); }},
      {"permute", [](X x) { return permute(x[0], {2, 0, 1}); }},
      {"swap_axes", [](X x) { return swap_axes(x[0], 0, -1); }},
      {"permute_and_flatten", [](X x) { return tanh(flatten(permute(x[0], {1, 2, 0}))); }},
      {"broadcast_to",
       [](X x) { return broadcast_to(unsqueeze(x[0], 1), x[0].shape().inserted(1, 3).inserted(0, 2)); }},
      {"slice", [](X x) { return slice(x[0], 1, {.start = 1, .stop = -1}); }},
      {"slice_with_step", [](X x) { return slice(x[0], 2, {.start = 1, .step = 3}); }},
      {"slice_at", [](X x) { return slice_at(x[0], 1, x[0].graph().symbol("start", 1), 2); }},
      {"pick", [](X x) { return pick(x[0], 1, -2); }},
      {"flip", [](X x) { return flip(x[0], 2); }},
      {"split", [=](X x) { return product_of(split(x[0], {1, x[0].size(2) - 1})); }},
      {"chunk", [=](X x) { return product_of(chunk(x[0], 2, 1)); }},
      {"pad", [](X x) { return pad(x[0], {{.before = 2, .after = 1}, {.axis = 0, .after = 3}}, -1.5); }},
      {"gather", [](X x) { return gather(x[0], 1, integers(x, {2, 6, 5}, 4)); }},
      {"gather_last", [](X x) { return gather(x[0], 2, integers(x, {3, 4, 2}, 5)); }},
      {"one_hot", [](X x) { return one_hot(argmax(x[0], 1), x[0].size(1)); }},
      {"concat", [](X x) { return concat(x); }},
      {"concat_first", [](X x) { return concat({x[0], x[1], x[0]}, 0); }},
      {"stack", [](X x) { return stack(x, 1); }},
      {"embedding", [](X x) { return embedding(x[0], integers(x, {3, 9}, 5)); }},
      {"scatter_add", [](X x) { return scatter_add(x[0], 0, integers(x, {7, 4}, 3), x[1]); }},
  };
}

Cases indexing() {
  const auto ids = [](X x) { return integers(x, {x[0].size(0)}, 3); };
  return {
      {"roll", [](X x) { return roll(x[0], 2, 7); }},
      {"roll_back", [](X x) { return roll(x[0], 0, -1); }},
      {"tril", [](X x) { return tril(x[0], -1); }},
      {"triu", [](X x) { return triu(x[0], 2); }},
      {"pad_reflect",
       [](X x) { return pad_reflect(x[0], {{.before = 4, .after = 1}, {.axis = 1, .after = 2}}); }},
      {"pad_replicate",
       [](X x) { return pad_replicate(x[0], {{.before = 1, .after = 7}, {.axis = 1, .before = 2}}); }},
      {"index_select", [](X x) { return index_select(x[0], 1, integers(x, {6}, 4)); }},
      {"scatter_of_a_number", [](X x) { return scatter(x[0], 2, integers(x, {3, 4, 2}, 5), 1.5); }},
      {"sort", [](X x) { return sort(with_known_size(x[0], -1)).values; }},
      {"sort_descending",
       [](X x) { return sort(with_known_size(x[0], 1), {.axis = 1, .descending = true}).values; }},
      {"argsort_of_ties", [](X x) { return argsort(floor(2 * with_known_size(x[0], -1))); }},
      {"topk", [](X x) { return topk(with_known_size(x[0], -1), 3).values; }},
      {"topk_smallest",
       [](X x) { return topk(with_known_size(x[0], 0), 2, {.axis = 0, .largest = false}).values; }},
      {"scatter", [](X x) { return scatter(x[0], 0, integers(x, {7, 4}, 3), x[1]); }},
      {"index_add", [](X x) { return index_add(x[0], 1, integers(x, {7}, 4), x[1]); }},
      {"segment_sum", [=](X x) { return segment_sum(x[0], ids(x), 4); }},
      {"segment_mean", [=](X x) { return segment_mean(x[0], ids(x), 4); }},
      {"segment_max", [=](X x) { return segment_max(x[0], ids(x), 3); }},
  };
}

Cases resizing() {
  constexpr InterpolateOptions smooth{.mode = Interpolation::linear};
  constexpr InterpolateOptions aligned{.mode = Interpolation::linear, .align_corners = true};
  return {
      {"adaptive_avg_pool", [](X x) { return adaptive_avg_pool(as_batch(x[0]), {3, 4}); }},
      {"adaptive_avg_pool_that_grows", [](X x) { return adaptive_avg_pool(x[0], {14}); }},
      {"adaptive_max_pool", [](X x) { return adaptive_max_pool(as_batch(x[0]), {3, 4}); }},
      {"adaptive_max_pool_of_ties", [](X x) { return adaptive_max_pool(clamp(relu(x[0]), 0, 0.5), {2}); }},
      {"interpolate_nearest", [](X x) { return interpolate(as_batch(x[0]), {8, 3}); }},
      {"interpolate_bilinear", [=](X x) { return interpolate(as_batch(x[0]), {4, 17}, smooth); }},
      {"interpolate_aligned", [=](X x) { return interpolate(x[0], {9, 4}, aligned); }},
      {"interpolate_linear", [=](X x) { return interpolate(x[0], {2 * x[0].size(2)}, smooth); }},
  };
}

Cases products() {
  return {
      {"linear", [](X x) { return linear(x[0], x[1], x[2]); }},
      {"linear_without_bias", [](X x) { return linear(as_batch(x[0]), as_matrix(x[1])); }},
      {"matmul_of_a_batch", [](X x) { return matmul(as_matrix(x[1]), as_batch(x[0])); }},
      {"matmul_of_a_transpose", [](X x) { return matmul(as_matrix(x[0]), transpose(as_matrix(x[1]))); }},
      {"outer_sum", [](X x) { return outer_sum("ik,jk->ij", x[0], x[1]); }},
      {"einsum_max_of_a_sum",
       [](X x) { return einsum_max("b|k; k->o => b|o", as_batch(x[0]), as_matrix(x[1])); }},
      {"einsum_max", [](X x) { return einsum_max("ijk->ki", x[0]); }},
      {"einsum_max_of_a_stride", [](X x) { return einsum_max("n,c,2*o => n,o", x[0]); }},
      {"einsum_pinned", [](X x) { return einsum("i2k => ki", x[0]); }},
      {"einsum_onto_a_diagonal", [](X x) { return einsum("ijk => ikk", x[0]); }},
      {"einsum_rows", [](X x) { return einsum("...|..rest..k => ...|..rest..->k", as_batch(x[0])); }},
      {"einsum_convolution", [](X x) { return einsum("n,c,2*o+k-1; f,c,k => n,f,o", x); }},
      {"einsum_convolution_of_three", [](X x) { return einsum("n,c,2*o+k-1; f,c,k; m,f => n,m,o", x); }},
  };
}

RunningStatistics running(X x, const Tensor& weight) {
  const Shape shape{.output = {value_of(weight.size(0))}};
  return {x[0].graph().state("mean", shape, {.init = init::constant(0.25)}),
          x[0].graph().state("variance", shape, {.init = init::constant(2)})};
}

Tensor image_block(X x) {
  const Tensor image = as_batch(x[0]);
  const Tensor normal =
      batch_norm(conv2d(image, x[1], {}, {.padding = 1}), x[2], x[3], running(x, x[2]), Mode::train);
  return linear(flatten(max_pool2d(tanh(normal + image))), x[4]);
}

Cases images() {
  const auto with = [](auto convolve, const ConvOptions& options) {
    return [=](X x) { return convolve(as_batch(x[0]), x[1], x[2], options, Where::current()); };
  };
  return {
      {"conv2d", with(conv2d, {})},
      {"conv2d_same", with(conv2d, {.padding = 1})},
      {"conv2d_strided", with(conv2d, {.stride = 2, .padding = 1})},
      {"conv2d_uneven", with(conv2d, {.stride = {2, 1}, .padding = {0, 2}, .dilation = {1, 2}})},
      {"conv2d_grouped", with(conv2d, {.padding = 1, .groups = 3})},
      {"conv1d", with(conv1d, {.stride = 2, .padding = 3, .dilation = 2, .groups = 2})},
      {"conv_transpose1d",
       with(conv_transpose1d, {.stride = 3, .padding = 1, .dilation = 2, .output_padding = 2})},
      {"conv_transpose2d",
       with(conv_transpose2d, {.stride = 2, .padding = 1, .groups = 2, .output_padding = {1, 0}})},
      {"max_pool2d", [](X x) { return max_pool2d(x[0]); }},
      {"max_pool2d_overlapping",
       [](X x) { return max_pool2d(x[0], {.window = {3, 2}, .stride = PerAxis{2, 1}, .padding = 1}); }},
      {"avg_pool2d", [](X x) { return avg_pool2d(x[0]); }},
      {"avg_pool2d_overlapping",
       [](X x) { return avg_pool2d(x[0], {.window = 3, .stride = 2, .padding = 1}); }},
      {"global_avg_pool", [](X x) { return global_avg_pool(x[0]); }},
      {"global_max_pool", [](X x) { return global_max_pool(x[0]); }},
      {"upsample_nearest", [](X x) { return upsample_nearest(x[0], {2, 3}); }},
      {"max_pool1d", [](X x) { return max_pool1d(x[0], {.window = 3, .stride = 2, .padding = 1}); }},
      {"avg_pool1d", [](X x) { return avg_pool1d(x[0], {.window = 3}); }},
      {"image_block", image_block},
  };
}

Cases norms() {
  return {
      {"layer_norm", [](X x) { return layer_norm(x[0] + 3, x[1], x[2]); }},
      {"layer_norm_plain", [](X x) { return layer_norm(x[0], {}, {}, {.epsilon = 0.1}) * x[1] + x[2]; }},
      {"rms_norm", [](X x) { return rms_norm(x[0], x[1]) + x[2]; }},
      {"group_norm", [](X x) { return group_norm(x[0], 2, x[1], x[2]); }},
      {"batch_norm", [](X x) { return batch_norm(x[0] + 3, x[1], x[2], running(x, x[1]), Mode::train); }},
      {"batch_norm_eval", [](X x) { return batch_norm(x[0], x[1], x[2], running(x, x[1]), Mode::eval); }},
  };
}

Cases attentions() {
  const auto attend = [](X x, const AttentionOptions& options) {
    return attention(x[0], x[1], x[2], options);
  };
  const auto lengths = [](X x) { return cast(integers(x, {2}, 5) + 1, ElementType::i32); };
  const auto mask = [](X x) {
    const Range first{.stop = 1};
    return swap_axes(slice(slice(x[1], 1, first), 3, first), 2, 3) > slice(x[0], 3, first);
  };
  return {
      {"attention", [=](X x) { return attend(x, {}); }},
      {"attention_causal", [=](X x) { return attend(x, {.causal = true, .scale = 0.7}); }},
      {"attention_at_an_offset", [=](X x) { return attend(x, {.causal = true, .offset = two(x)}); }},
      {"attention_padded", [=](X x) { return attend(x, {.causal = true, .key_lengths = lengths(x)}); }},
      {"attention_masked", [=](X x) { return attend(x, {.mask = mask(x)}); }},
      {"rope", [](X x) { return rope(x[0]); }},
      {"rope_interleaved",
       [](X x) { return rope(x[0], {.base = 100, .offset = two(x), .interleaved = true}); }},
  };
}

Cases losses() {
  const auto classify = [](const CrossEntropyOptions& given, bool is_weighted = false) {
    return [=](X x) {
      CrossEntropyOptions options = given;
      if (is_weighted) options.class_weights = integers(x, {x[0].size(-1)}, 3) + 0.5;
      return cross_entropy(4 * x[0], integers(x, x[0].shape().replaced(-1, {}).sizes(), 5), options);
    };
  };
  const auto transcribe = [](const CtcOptions& given, bool is_padded) {
    return [=](X x) {
      const Size n = x[0].size(0);
      CtcOptions options = given;
      if (is_padded) options.input_lengths = value_of(x[0].size(1)) - integers(x, {n}, 5);
      if (is_padded) options.target_lengths = integers(x, {n}, 4) + 1;
      return ctc_loss(log_softmax(4 * x[0]), integers(x, {n, 4}, 3) + 1, options);
    };
  };
  return {
      {"ctc_loss", transcribe({}, false)},
      {"ctc_loss_padded", transcribe({}, true)},
      {"ctc_loss_unreduced", transcribe({.blank = 4, .reduction = Reduction::none}, true)},
      {"cross_entropy", classify({})},
      {"cross_entropy_ignoring", classify({.ignored_label = 2})},
      {"cross_entropy_weighted", classify({}, true)},
      {"cross_entropy_smoothed", classify({.smoothing = 0.1, .reduction = Reduction::sum})},
      {"cross_entropy_of_all", classify({.ignored_label = 2, .smoothing = 0.2}, true)},
      {"cross_entropy_unreduced", classify({.ignored_label = 2, .reduction = Reduction::none})},
      {"binary_cross_entropy", [](X x) { return binary_cross_entropy(9 * x[0], abs(x[1])); }},
      {"mse", [](X x) { return mse(x[0], x[1]); }},
      {"l1", [](X x) { return l1(x[0], x[1], {.reduction = Reduction::sum}); }},
      {"huber", [](X x) { return huber(x[0], x[1], {.delta = 0.6, .reduction = Reduction::none}); }},
  };
}

}  // namespace

std::map<std::string, Cases> operator_cases() {
  return {{"pointwise", pointwise()},   {"reductions", reductions()}, {"movement", movement()},
          {"products", products()},     {"images", images()},         {"norms", norms()},
          {"attentions", attentions()}, {"indexing", indexing()},     {"resizing", resizing()},
          {"losses", losses()}};
}

}  // namespace graft::test
