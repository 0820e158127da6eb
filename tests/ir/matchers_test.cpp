// The typed views of a product, a matmul and a convolution.
#include "framework/ir/convolution.h"
#include "framework/ir/matmul.h"
#include "framework/ir/product.h"
#include "tests/ir/small_programs.h"

namespace graft::ir {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

class Matchers : public SmallProgram {
 protected:
  Access array(const Extents& dims, std::vector<Index> indices) {
    return access(program.nodes.add({.dims = dims}), dims, std::move(indices));
  }
  static Index at(size_t iterator) { return Index::iterator(iterator); }
};

TEST_F(Matchers, AProductIsFoundHoweverItIsSpelled) {
  const NodeId a = node("a");
  const NodeId b = node("b");
  Assignment sum = assign(node("c"), call(Op::mul, call(Op::div, read(a), constant(4)), read(b)));
  EXPECT_FALSE(as_product(sum, program.nodes));

  sum.accumulator = Accumulator::sub;
  const Product found = as_product(sum, program.nodes).value();
  EXPECT_EQ(found.a.node, a);
  EXPECT_EQ(found.b.node, b);
  EXPECT_EQ(found.factor, -0.25);

  program.nodes[b].type = ElementType::i32;
  EXPECT_FALSE(as_product(sum, program.nodes));
}

TEST_F(Matchers, AMatmulNamesItsMatricesAndAxes) {
  const Access a = array({2, 3, 7}, {at(0), at(1), at(3)});
  const Access b = array({5, 7}, {at(2), at(3)});
  Assignment assignment{.space = {2, 3, 5, 7},
                        .target = array({2, 3, 5}, {at(0), at(1), at(2)}),
                        .accumulator = Accumulator::add,
                        .value = matmul_value(a, b, 0.5)};
  EXPECT_FALSE(as_matmul(assignment));

  assignment.engine = Engine::matmul;
  EXPECT_FALSE(as_convolution(assignment));
  const Matmul matmul = as_matmul(assignment).value();
  EXPECT_EQ(matmul.batch_axes, 1);
  EXPECT_THAT(matmul.m, FieldsAre(1, 3));
  EXPECT_THAT(matmul.n, FieldsAre(2, 5));
  EXPECT_THAT(matmul.k, FieldsAre(3, 7));
  EXPECT_EQ(matmul.factor, 0.5);
  EXPECT_EQ(matmul.a.access, a);
  EXPECT_FALSE(matmul.a.is_transposed());
  EXPECT_TRUE(matmul.b.is_transposed());
  EXPECT_EQ(matmul.b.leading_dimension(), 7);
  EXPECT_EQ(matmul.c.leading_dimension(), 5);
  EXPECT_EQ(matmul.b.elements(), 35);
  EXPECT_EQ(&matmul_operands(assignment.value).b, &matmul.b.access);
}

TEST_F(Matchers, AllThreeEnginesOfAConvolutionHaveTheSameGeometry) {
  const Index output = at(Convolution::first_position);
  const Index kernel = at(Convolution::first_position + 1);
  const Index window = Index{.offset = -1}.add(output, 2).add(kernel);
  const Access image = array({2, 6, 9}, {at(Convolution::sample), at(Convolution::input_channel), window});
  const Access features =
      array({2, 4, 5}, {at(Convolution::sample), at(Convolution::output_channel), output});
  const Access filter =
      array({4, 6, 3}, {at(Convolution::output_channel), at(Convolution::input_channel), kernel});

  for (const auto& [engine, target] :
       {std::pair(Engine::convolution, features), std::pair(Engine::convolution_to_image, image),
        std::pair(Engine::convolution_to_filter, filter)}) {
    Assignment assignment{
        .space = {2, 1, 4, 6, 5, 3},
        .target = target,
        .value = convolution_value(engine, {.image = image, .features = features, .filter = filter}),
        .engine = engine};
    const Convolution found = as_convolution(assignment).value();
    EXPECT_THAT(found.image, FieldsAre(image.node, 0, Extents{2, 6, 9}, Extents{54, 9, 1}));
    EXPECT_THAT(found.features, FieldsAre(features.node, 0, Extents{2, 4, 5}, Extents{20, 5, 1}));
    EXPECT_THAT(found.filter, FieldsAre(filter.node, 0, Extents{1, 4, 6, 3}, Extents{0, 18, 3, 1}));
    EXPECT_THAT(found.strides, ElementsAre(2));
    EXPECT_THAT(found.padding_before, ElementsAre(1));
    EXPECT_THAT(found.padding_after, ElementsAre(1));
    EXPECT_EQ(found.output_positions(), 5);
    EXPECT_EQ(found.kernel_positions(), 3);
    EXPECT_TRUE(found.is_regular);

    assignment.space[Convolution::first_position] = 3;  // A fourth window would fit.
    EXPECT_FALSE(as_convolution(assignment)->is_regular);
  }
}

}  // namespace
}  // namespace graft::ir
