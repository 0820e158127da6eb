#include <oneapi/dnnl/dnnl.hpp>

#include "tests/embedding/learner.h"

namespace graft::test {
namespace {

Floats gradient_of_a_small_network() {
  const Graph g({.threads = 1});
  // With one group, the convolution would not be oneDNN's.
  const Tensor image = g.param("image", {.output = {4, 8, 8, 8}}, init::uniform(-1, 1));
  const Tensor features =
      conv2d(image, g.param("filter", {.input = {4, 3, 3}, .output = {16}}), {}, {.groups = 2});
  const Tensor rows = reshape(features, {.batch = {4}, .output = {16 * 6 * 6}});
  g.compile(grad_update(sum(square(linear(rows, g.param("w", {.input = {16 * 6 * 6}, .output = {64}}))))))
      .run();
  return image.read_grad();
}

// ONEDNN_DEFAULT_FPMATH_MODE sets the same default. Only some CPUs would give other bits, but on all of them
// oneDNN's log tells what a primitive is allowed.
TEST(Precision, IsF32WhateverOneDnnsDefaultIs) {
  const Floats wanted = gradient_of_a_small_network();
  const dnnl::fpmath_mode before = dnnl::get_default_fpmath_mode();
  dnnl::set_default_fpmath_mode(dnnl::fpmath_mode::bf16);
  testing::internal::CaptureStdout();
  dnnl::set_verbose(1);
  const Floats got = gradient_of_a_small_network();
  dnnl::set_verbose(0);
  const std::string log = testing::internal::GetCapturedStdout();
  dnnl::set_default_fpmath_mode(before);

  EXPECT_EQ(got, wanted);
  EXPECT_THAT(log, testing::HasSubstr(",convolution,"));
  EXPECT_THAT(log, testing::Not(testing::HasSubstr("fpmath:bf16")));
}

}  // namespace
}  // namespace graft::test
