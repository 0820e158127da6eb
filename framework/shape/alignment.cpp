#include "framework/shape/alignment.h"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

#include "framework/base/text.h"

namespace graft::shape {
namespace {

using Shapes = std::vector<Shape>;

constexpr std::array closed_rows = {&Shape::batch, &Shape::output, &Shape::input};

// Whether sizes broadcast. It is `maybe` where that depends on the values of symbols.
enum class Fit : uint8_t { never, maybe, always };

bool is_wide(const Axis& axis) { return axis.size != 1; }

// Axes of size 1, as many in each row as any of the shapes has there.
Shape frame_of(const Shapes& shapes) {
  Shape frame;
  for (const Shape& shape : shapes) {
    for (const auto row : closed_rows) {
      if ((shape.*row).size() > (frame.*row).size()) (frame.*row).assign((shape.*row).size(), 1);
    }
  }
  return frame;
}

// Whether the shape lacks only leading axes of the frame, so that both readings put it in the same place.
bool is_end_of(const Shape& shape, const Shape& frame) {
  bool has_begun = false;
  for (const auto row : closed_rows) {
    if (has_begun && (shape.*row).size() != (frame.*row).size()) return false;
    has_begun = has_begun || !(shape.*row).empty();
  }
  return true;
}

bool have_one_reading(const Shapes& shapes) {
  const Shape frame = frame_of(shapes);
  return std::ranges::all_of(shapes, [&](const Shape& shape) { return is_end_of(shape, frame); });
}

// The shape whose rows the result of NumPy's reading takes: of those with the most axes, the one that says
// the most about them.
Shape leader_of(const Shapes& shapes) {
  // Earlier parts count for more.
  const auto merit = [](const Shape& shape) {
    const auto wide_axes = std::ranges::count_if(shape.axes(), is_wide);
    return std::tuple(shape.rank(), !shape.batch.empty(), wide_axes, !shape.output.empty(),
                      !shape.input.empty());
  };
  return std::ranges::max(shapes, {}, merit);
}

// One way to broadcast: the shapes, filled up with axes of size 1 until their rows are equally long.
//
//   n,t|d  and  t,d        by rows:  n,t|1,d  and  1,1|t,d        as NumPy:  n,t|d  and  1,t|d
class Reading {
 public:
  static Reading by_rows(Shapes shapes) {
    const Shape frame = frame_of(shapes);
    for (Shape& shape : shapes) {
      for (const auto which : closed_rows) {
        Row& row = shape.*which;
        row.insert(row.begin(), (frame.*which).size() - row.size(), Axis(1));
      }
    }
    return Reading(std::move(shapes));
  }

  static Reading as_numpy(Shapes shapes) {
    const Shape leader = leader_of(shapes);
    for (Shape& shape : shapes) shape = in_rows_of(shape, leader);
    return by_rows(std::move(shapes));
  }

  size_t rank() const { return columns_.size(); }
  const Shape& shape(size_t which) const { return shapes_[which]; }

  // With values for the symbols, it is never `maybe`.
  Fit fit(const SizeValues& sizes = {}) const {
    Fit worst = Fit::always;
    for (const Row& column : columns_) {
      for (size_t a = 0; a < column.size(); ++a) {
        for (size_t b = 0; b < a; ++b) worst = std::min(worst, fit(column[a], column[b], sizes));
      }
    }
    return worst;
  }

  // Whether the first shape has an axis of size 1 that meets a wider one.
  bool stretches_the_first() const {
    return std::ranges::any_of(columns_, [](const Row& column) {
      return !is_wide(column[0]) && std::ranges::any_of(column, is_wide);
    });
  }

  // Whether any two axes meet without one being stretched.
  bool pairs_axes() const {
    return std::ranges::any_of(columns_,
                               [](const Row& column) { return std::ranges::count_if(column, is_wide) > 1; });
  }

  // For each axis of the result, the sizes that meet in it. A symbol that is 1 is left out, so that a batch
  // of one sample is never ambiguous.
  std::vector<Sizes> meetings(const SizeValues& sizes) const {
    std::vector<Sizes> all;
    for (const Row& column : columns_) {
      Sizes meeting;
      for (const Axis& axis : column) meeting.emplace_back(axis.size.evaluate(sizes));
      const bool happens_to_be_single =
          meeting == Sizes(column.size(), 1) && std::ranges::any_of(column, is_wide);
      if (!happens_to_be_single) all.push_back(std::move(meeting));
    }
    return all;
  }

  bool operator==(const Reading& other) const { return columns_ == other.columns_; }

 private:
  explicit Reading(Shapes shapes) : shapes_(std::move(shapes)), columns_(shapes_[0].rank()) {
    for (const Shape& shape : shapes_) {
      const Row axes = shape.axes();
      for (size_t i = 0; i < axes.size(); ++i) columns_[i].push_back(axes[i]);
    }
  }

  static Fit fit(const Axis& a, const Axis& b, const SizeValues& sizes) {
    if (!broadcast({a}, {b})) return Fit::never;
    if (a.size == b.size || !is_wide(a) || !is_wide(b)) return Fit::always;
    if (sizes.empty()) return Fit::maybe;
    return a.size.evaluate(sizes) == b.size.evaluate(sizes) ? Fit::always : Fit::never;
  }

  Shapes shapes_;
  std::vector<Row> columns_;  // For each axis of the result, that of each shape.
};

// Shapes that broadcast together.
struct Meeting {
  Shapes shapes;
  // Whose they are. If the first is the result, it is a left side, which NumPy does not stretch.
  std::vector<size_t> members;

  void add(size_t member, Shape shape) {
    members.push_back(member);
    shapes.push_back(std::move(shape));
  }
};

// The positions of the first two shapes that have more than one reading.
std::pair<size_t, size_t> first_ambiguous_pair(const Shapes& shapes) {
  for (size_t b = 1; b < shapes.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      if (!have_one_reading({shapes[a], shapes[b]})) return {a, b};
    }
  }
  return {0, 1};
}

[[noreturn]] void throw_ambiguous(const Meeting& meeting, const Reading& by_rows, const Reading& as_numpy) {
  const std::pair<size_t, size_t> pair = first_ambiguous_pair(meeting.shapes);
  const auto blame = [&](size_t which) {
    return Blamed{
        .member = meeting.members[which], .part = "axes", .found = to_string(meeting.shapes[which])};
  };
  const auto both = [&](const Reading& reading) {
    return text(to_string(reading.shape(pair.first)), " and ", to_string(reading.shape(pair.second)));
  };
  throw Mismatch{
      .first = blame(pair.first),
      .second = blame(pair.second),
      .verdict = "are ambiguous beside",
      .advice = text("With unsqueeze or reshape, make them ", both(as_numpy),
                     " to broadcast as NumPy does, or ", both(by_rows), " to broadcast row by row")};
}

// As `unsqueeze(t, -1)` makes of a tensor with only batch axes.
bool is_column(const Shape& shape) {
  if (shape.output.size() != 1 || !shape.input.empty()) return false;
  return shape.output[0].makes_column && !is_wide(shape.output[0]);
}

// Chooses between the two readings, or throws if both fit and nothing speaks for either.
bool follows_numpy(const Meeting& meeting, const SizeValues& sizes) {
  if (have_one_reading(meeting.shapes)) return false;
  const Reading by_rows = Reading::by_rows(meeting.shapes);
  const Reading as_numpy = Reading::as_numpy(meeting.shapes);
  if (by_rows == as_numpy) return false;

  // NumPy would refuse: the sizes do not fit, or the left side would have to grow.
  if (as_numpy.fit() == Fit::never) return false;
  if (meeting.members[0] == result_member) {
    const bool grows_left_side = as_numpy.rank() > meeting.shapes[0].rank() || as_numpy.stretches_the_first();
    if (grows_left_side) return false;
  }

  // A shape that lies inside another row by row, as a target `n|` does in a prediction `n|1`, is not silently
  // stretched into a table. It takes a sign that NumPy is meant: rows would add axes, or there is a column.
  const bool is_plainly_numpy =
      by_rows.rank() > as_numpy.rank() || std::ranges::any_of(meeting.shapes, is_column);
  if (by_rows.fit() == Fit::never) return is_plainly_numpy || as_numpy.pairs_axes();

  // NumPy's reading fits only for some values of the symbols, as in `n|4 * n|` for n = 4. The rows win, but a
  // run with just those values is refused.
  if (as_numpy.fit() == Fit::maybe) {
    const bool sizes_coincide = as_numpy.fit(sizes) == Fit::always;
    if (sizes_coincide && as_numpy.meetings(sizes) != by_rows.meetings(sizes))
      throw_ambiguous(meeting, by_rows, as_numpy);
    return false;
  }

  // NumPy's reading always fits, and the rows may.
  if (is_plainly_numpy) return true;
  if (by_rows.fit() == Fit::maybe && as_numpy.pairs_axes()) return true;
  throw_ambiguous(meeting, by_rows, as_numpy);
}

// What the shapes broadcast to row by row, if they can.
std::optional<Shape> joined(const Shapes& shapes) {
  Shape all;
  for (const Shape& shape : shapes) {
    for (const auto row : closed_rows) {
      const std::optional<Row> wider = broadcast(all.*row, shape.*row);
      if (!wider) return std::nullopt;
      all.*row = *wider;
    }
  }
  return all;
}

Meeting meeting_of(std::span<const OpenShape> members, size_t first) {
  Meeting meeting;
  for (size_t member = first; member < members.size(); ++member)
    meeting.add(member, members[member].closed());
  return meeting;
}

void align_together(std::span<OpenShape> members, const Meeting& meeting, const SizeValues& sizes) {
  if (!follows_numpy(meeting, sizes)) return;
  const Shape leader = leader_of(meeting.shapes);
  for (const size_t member : meeting.members) {
    members[member] = OpenShape::exactly(in_rows_of(members[member].closed(), leader));
  }
}

// The left side meets the right side as a whole, whose operands are aligned already.
void align_left_side(std::span<OpenShape> members, const SizeValues& sizes) {
  const Shapes operands = meeting_of(members, first_operand).shapes;
  const std::optional<Shape> right = joined(operands);
  if (!right) return;
  const Shape left = members[result_member].closed();
  const auto largest = std::ranges::max_element(operands, {}, &Shape::rank);
  Meeting sides;
  sides.add(result_member, left);
  sides.add(first_operand + static_cast<size_t>(largest - operands.begin()), *right);
  if (follows_numpy(sides, sizes)) members[result_member] = OpenShape::exactly(in_rows_of(left, *right));
}

}  // namespace

void align(std::span<OpenShape> members, const Logic& logic, const SizeValues& sizes) {
  const bool has_left_side = logic.result_is_free && members[result_member].is_closed();
  if (!has_left_side) return align_together(members, meeting_of(members, first_operand), sizes);

  const Meeting all = meeting_of(members, result_member);
  const bool left_spans_all = all.shapes[result_member].rank() == frame_of(all.shapes).rank();
  if (left_spans_all) return align_together(members, all, sizes);
  align_together(members, meeting_of(members, first_operand), sizes);
  align_left_side(members, sizes);
}

Shape in_rows_of(const Shape& shape, const Shape& frame) {
  const Row axes = shape.axes();
  const auto input = axes.end() - std::min(std::ssize(frame.input), std::ssize(axes));
  const auto output = input - std::min(std::ssize(frame.output), input - axes.begin());
  return {.batch = Row(axes.begin(), output), .input = Row(input, axes.end()), .output = Row(output, input)};
}

}  // namespace graft::shape
