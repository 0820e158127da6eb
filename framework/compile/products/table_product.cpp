// The long array gives way to a short one with a row for each entry e of the table. A gather or a scatter
// moves the rows between the two:
//
//   y[r, o] += table[id[r], i] * w[o, i]      =>      short[e, o] =+ table[e, i] * w[o, i]
//                                                     y[r, o] += short[id[r], o]
//
//   table[id[r], i] += g[r, o] * w[o, i]      =>      short[id[r], o] =+ g[r, o]
//                                                     table[e, i] += short[e, o] * w[o, i]

#include "framework/compile/products/table_product.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"

namespace graft::compile {
namespace {

using namespace ir;

// The product must shrink by this factor to pay for moving the rows.
constexpr int64_t min_lookups_per_entry = 4;

// Null unless exactly one subscript has lookups.
Subscript* only_looked_up_subscript(Access& access) {
  const auto is_looked_up = [](const Subscript& each) { return !each.index.lookups.empty(); };
  if (std::ranges::count_if(access.subscripts, is_looked_up) != 1) return nullptr;
  return &*std::ranges::find_if(access.subscripts, is_looked_up);
}

class TableProduct {
 public:
  TableProduct(Assignment& product, Nodes& nodes) : product_(product), nodes_(nodes) {}

  bool rewrite(Code& out) {
    if (has_padding(product_, product_.space)) return false;
    std::vector<Access*> arrays{&product_.target};
    for (Expr* factor : loads_in(product_.value)) arrays.push_back(&factor->access);
    if (!index_table_by_entry(arrays) || !find_long_array(arrays) || !pays()) return false;

    if (long_array_ == &product_.target) {
      multiply_then_gather(out);
      return true;
    }
    if (table_ != &product_.target) mask_unused_entries(out);
    scatter_then_multiply(out);
    return true;
  }

 private:
  // Gives the product one more iterator, over the table's entries, which takes the place of the lookup.
  bool index_table_by_entry(const std::vector<Access*>& arrays) {
    const auto table = std::ranges::find_if(arrays, [](const Access* each) { return gathers(*each); });
    if (table == arrays.end()) return false;
    Subscript* const looked_up = only_looked_up_subscript(**table);
    if (looked_up == nullptr) return false;

    table_ = *table;
    entry_ = product_.space.size();
    lookup_ = std::exchange(looked_up->index, Index::iterator(entry_));
    rows_ = iterators_where(product_, [&](size_t i) { return depends_on(lookup_, i); });
    product_.space.push_back(looked_up->extent);
    return separates_its_iterators(*table_, product_.space);
  }

  // No other array may depend on the rows.
  bool find_long_array(std::vector<Access*> arrays) {
    std::erase_if(arrays, [&](const Access* each) {
      return std::ranges::none_of(rows_, [&](size_t i) { return depends_on(*each, i); });
    });
    if (arrays.size() != 1) return false;
    long_array_ = arrays.front();
    return long_array_ != table_;
  }

  int64_t entries() const { return product_.space[entry_]; }

  bool pays() const {
    const int64_t lookups = product(extents_of(rows_, product_.space));
    return lookups >= min_lookups_per_entry * entries();
  }

  // An entry that nothing looks up will be multiplied by 0, which must give 0 even if it is not finite. So
  // the product reads a copy of the table in which such entries are 0.
  void mask_unused_entries(Code& out) {
    const Extents dims{entries()};
    const NodeId counts = add_temporary(nodes_, table_->node, ".uses", dims);
    Assignment count{.space = product_.space,
                     .target = access(counts, dims, {lookup_}),
                     .accumulator = Accumulator::add,
                     .reset = true,
                     .value = constant(1),
                     .where = product_.where};
    reorder_iterators(count, rows_);

    const Access original = *table_;
    table_->node = add_temporary(nodes_, original.node, ".used", nodes_[original.node].dims);
    const Expr is_used = load(access(counts, dims, {Index::iterator(entry_)}));
    Assignment mask{.space = product_.space,
                    .target = *table_,
                    .value = call(Op::nonzero_gate, is_used, load(original)),
                    .where = product_.where};
    for (size_t i = 0; i < mask.space.size(); ++i) {
      if (!depends_on(original, i)) mask.space[i] = 1;
    }
    out.emplace_back(std::move(count));
    out.emplace_back(std::move(mask));
  }

  // Puts the short array into the product. Gives `long array += its rows of the short one`, without a reset.
  Assignment shorten() {
    const std::vector<size_t> columns = iterators_where(product_, [&](size_t i) {
      const bool is_row = std::ranges::count(rows_, i) > 0;
      return !is_row && product_.space[i] != 1 && depends_on(*long_array_, i);
    });
    std::vector<size_t> short_axes{entry_};
    short_axes.insert(short_axes.end(), columns.begin(), columns.end());
    const Access short_array =
        add_dense_temporary(nodes_, long_array_->node, ".by_entry", product_.space, short_axes);
    nodes_[short_array.node].type = ElementType::f32;
    Access looked_up = short_array;
    looked_up.subscripts.front().index = lookup_;

    Assignment gather{.space = product_.space,
                      .target = *long_array_,
                      .accumulator = Accumulator::add,
                      .value = load(std::move(looked_up)),
                      .where = product_.where};
    std::vector<size_t> long_axes = rows_;
    long_axes.insert(long_axes.end(), columns.begin(), columns.end());
    reorder_iterators(gather, long_axes);

    *long_array_ = short_array;
    for (const size_t i : rows_) product_.space[i] = 1;
    return gather;
  }

  void multiply_then_gather(Code& out) {
    Assignment gather = shorten();
    gather.reset = product_.reset;
    product_.reset = true;
    out.emplace_back(std::move(product_));
    out.emplace_back(std::move(gather));
  }

  void scatter_then_multiply(Code& out) {
    Assignment scatter = shorten();
    std::swap(scatter.target, scatter.value.access);
    scatter.reset = true;
    out.emplace_back(std::move(scatter));
    out.emplace_back(std::move(product_));
  }

  Assignment& product_;
  Nodes& nodes_;
  // These two are parts of the product.
  Access* table_ = nullptr;
  Access* long_array_ = nullptr;
  Index lookup_;              // id[r]
  std::vector<size_t> rows_;  // The iterators r, on which the lookup depends.
  size_t entry_ = 0;          // The iterator e.
};

}  // namespace

bool multiply_by_entry(Assignment product, Nodes& nodes, Code& out) {
  return TableProduct(product, nodes).rewrite(out);
}

}  // namespace graft::compile
