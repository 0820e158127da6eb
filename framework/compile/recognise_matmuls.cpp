#include "framework/compile/recognise_matmuls.h"

#include <algorithm>
#include <utility>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/product.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

// In the order in which a matmul's iterators come. `alone` is summed within one factor, before the product.
enum class Role : uint8_t { batch, m, n, k, alone, unused };

// A product whose iterators are sorted by role and merged where all three accesses allow.
class Matmul {
 public:
  static std::optional<Matmul> of(const Assignment& assignment, const Nodes& nodes) {
    const auto factors = assignment.engine == Engine::vector ? as_product(assignment, nodes) : std::nullopt;
    if (!factors || has_padding(assignment, assignment.space) ||
        !separates_its_iterators(assignment.target, assignment.space))
      return std::nullopt;
    Matmul matmul(assignment, *factors);
    flatten_accesses(matmul.statement, nodes);
    matmul.arrange();
    const bool has_all =
        !matmul.with(Role::m).empty() && !matmul.with(Role::n).empty() && !matmul.with(Role::k).empty();
    return has_all && matmul.with(Role::unused).empty() ? std::optional(std::move(matmul)) : std::nullopt;
  }

  Access& a() { return statement.value.args[0].args[0].access; }
  Access& b() { return statement.value.args[0].args[1].access; }
  Access& c() { return statement.target; }

  // oneDNN takes a matrix with one unit stride whose rows do not overlap. Outer m and n iterators become
  // batch axes.
  bool is_direct(Access& matrix) {
    if (std::ranges::any_of(with(Role::alone), [&](size_t i) { return depends_on(matrix, i); })) return false;
    const Index strides = address(matrix);
    const std::vector<size_t> k = with(Role::k);
    for (size_t i = 1; i < k.size() && &matrix != &c(); ++i) {
      if (strides.scale(k[i - 1]) != strides.scale(k[i]) * space()[k[i]]) return false;
    }
    const auto extent = [&](Role role) {
      return role == Role::k ? product(extents(k)) : space()[with(role).back()];
    };
    const auto fits = [&](Role inner, Role outer) {
      return strides.scale(with(inner).back()) == 1 && strides.scale(with(outer).back()) >= extent(inner);
    };
    if (&matrix == &c()) return fits(Role::n, Role::m);
    const Role free = &matrix == &a() ? Role::m : Role::n;
    return fits(free, Role::k) || fits(Role::k, free);
  }

  // Points the matrix at a dense temporary, and gives the copy between the two over the iterators that it
  // uses.
  Assignment pack(Access& matrix, Nodes& nodes) {
    std::vector<size_t> kept;
    std::vector<size_t> summed;
    for (size_t i = 0; i < space().size(); ++i) {
      if (depends_on(matrix, i)) (role(i) == Role::alone ? summed : kept).push_back(i);
    }
    std::vector<Index> indices(kept.size());
    std::ranges::transform(kept, indices.begin(), Index::iterator);
    const Access dense =
        access(add_temporary(nodes, matrix.node, ".packed", extents(kept)), extents(kept), indices);
    const bool is_result = &matrix == &c();
    Assignment copy{.space = space(),
                    .target = is_result ? matrix : dense,
                    .value = load(is_result ? dense : matrix),
                    .where = statement.where};
    if (is_result || !summed.empty()) copy.accumulator = Accumulator::add;
    copy.reset = is_result ? std::exchange(statement.reset, true) : !summed.empty();
    kept.insert(kept.end(), summed.begin(), summed.end());
    reorder_iterators(copy, kept);
    if (copy.reset && summed.empty() && covers_target(copy, nodes))
      copy = {copy.space, copy.target, Accumulator::set, false, copy.value, Engine::vector, copy.where};
    for (const size_t i : summed) statement.space[i] = 1;
    matrix = dense;
    return copy;
  }

  Assignment finish(const Nodes& nodes) {
    flatten_accesses(statement, nodes);
    coalesce_iterators(statement);
    const std::vector<size_t> last{with(Role::m).back(), with(Role::n).back(), with(Role::k).back()};
    std::vector<size_t> order;
    for (size_t i = 0; i < space().size(); ++i) {
      if (std::ranges::count(last, i) == 0) order.push_back(i);
    }
    order.insert(order.end(), last.begin(), last.end());
    reorder_iterators(statement, order);
    statement.engine = Engine::matmul;
    return statement;
  }

  Assignment statement;

 private:
  Matmul(const Assignment& assignment, const Product& factors) : statement(assignment) {
    statement.accumulator = Accumulator::add;
    statement.value =
        call(Op::mul, call(Op::mul, load(factors.a), load(factors.b)), constant(factors.factor));
  }

  const Extents& space() const { return statement.space; }
  Extents extents(const std::vector<size_t>& iterators) const {
    Extents each(iterators.size());
    std::ranges::transform(iterators, each.begin(), [&](size_t i) { return space()[i]; });
    return each;
  }

  Role role(size_t i) {
    const bool in_a = depends_on(a(), i);
    const bool in_b = depends_on(b(), i);
    if (depends_on(c(), i)) return in_a == in_b ? Role::batch : in_a ? Role::m : Role::n;
    return in_a && in_b ? Role::k : in_a || in_b ? Role::alone : Role::unused;
  }

  std::vector<size_t> with(Role wanted) {
    std::vector<size_t> found;
    for (size_t i = 0; i < space().size(); ++i) {
      if (space()[i] > 1 && role(i) == wanted) found.push_back(i);
    }
    return found;
  }

  // B is the factor that has the result's unit stride.
  void arrange() {
    const Index result = address(c());
    if (std::ranges::any_of(with(Role::m), [&](size_t i) { return result.scale(i) == 1; }))
      std::swap(a(), b());
    const Index summed = address(a());
    std::vector<size_t> order = iterators_of(statement);
    std::ranges::stable_sort(
        order, {}, [&](size_t i) { return std::tuple(role(i), -result.scale(i), -summed.scale(i)); });
    reorder_iterators(statement, order);
    coalesce_iterators(statement);
  }
};

}  // namespace

bool is_direct_matmul(const Assignment& assignment, const Nodes& nodes) {
  auto matmul = Matmul::of(assignment, nodes);
  return matmul && matmul->is_direct(matmul->a()) && matmul->is_direct(matmul->b()) &&
         matmul->is_direct(matmul->c());
}

void recognise_matmuls(Program& program) {
  Nodes& nodes = program.nodes;
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    auto matmul = Matmul::of(assignment, nodes);
    if (!matmul) {
      out.emplace_back(std::move(assignment));
      return;
    }
    for (Access* factor : {&matmul->a(), &matmul->b()}) {
      if (!matmul->is_direct(*factor)) out.emplace_back(matmul->pack(*factor, nodes));
    }
    std::optional<Assignment> unpack;
    if (!matmul->is_direct(matmul->c())) unpack = matmul->pack(matmul->c(), nodes);
    Assignment product = matmul->finish(nodes);
    if (product.reset && !covers_target(product, nodes)) {
      out.emplace_back(fill(nodes, product.target.node, 0, product.where));
      product.reset = false;
    }
    out.emplace_back(std::move(product));
    if (unpack) out.emplace_back(std::move(*unpack));
  });
}

}  // namespace graft::compile
