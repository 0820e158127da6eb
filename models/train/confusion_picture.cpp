#include "models/train/confusion_picture.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "framework/io/svg.h"
#include "framework/io/unicode.h"

namespace graft {
namespace {

constexpr size_t most_classes_drawn_whole = 100;  // More would be specks on a screen.
constexpr size_t classes_in_an_excerpt = 50;
constexpr int widest_class_label = 40;  // In letters.

// In pixels.
constexpr int letter_width = 8;                  // A little above the mean of the usual sans-serif fonts.
constexpr int to_baseline = svg::font_size / 3;  // From the middle of a line of text.
constexpr int text_line = svg::font_size * 3 / 2;
constexpr int picture_margin = 16;
constexpr int label_gap = 6;
constexpr int smallest_matrix = 240;  // So that the cells of two or three classes are large.

/// The part of the matrix that is drawn.
struct DrawnMatrix {
  std::vector<ClassScores> rows;
  std::vector<std::string> columns;  ///< The rows' names, and one more if this is an excerpt.
  std::vector<std::vector<int64_t>> counts;
};

/// Their places in the report.
std::set<size_t> classes_to_draw(const ClassReport& report) {
  const size_t all = report.classes.size();
  const size_t wanted = all <= most_classes_drawn_whole ? all : classes_in_an_excerpt;
  std::set<size_t> chosen;
  const auto choose = [&](size_t place) {
    if (chosen.size() < wanted) chosen.insert(place);
  };
  for (const Confusion& confusion : report.confusions) {
    choose(confusion.actual);
    choose(confusion.predicted);
  }
  for (size_t place = 0; place < all; ++place) choose(place);
  return chosen;
}

DrawnMatrix matrix_to_draw(const ClassReport& report) {
  const std::set<size_t> chosen = classes_to_draw(report);
  DrawnMatrix matrix;
  const size_t others = chosen.size();  // The column after those of the chosen classes.
  std::vector<size_t> position_of(report.classes.size(), others);
  for (const size_t place : chosen) {
    position_of[place] = matrix.rows.size();
    matrix.rows.push_back(report.classes[place]);
    matrix.columns.push_back(report.classes[place].name);
  }
  if (chosen.size() < report.classes.size()) matrix.columns.emplace_back("(any other)");

  matrix.counts.assign(matrix.rows.size(), std::vector<int64_t>(matrix.columns.size()));
  for (size_t row = 0; row < matrix.rows.size(); ++row) matrix.counts[row][row] = matrix.rows[row].right;
  for (const auto& [actual, predicted, count] : report.confusions) {
    if (chosen.contains(actual)) matrix.counts[position_of[actual]][position_of[predicted]] += count;
  }
  return matrix;
}

std::string class_label(const std::string& name) { return shortened(printable(name), widest_class_label); }

/// Where the matrix lies in the picture.
struct MatrixFrame {
  int left = 0;
  int top = 0;
  int cell = 0;  ///< The side of each.

  int x(size_t column) const { return left + cell * static_cast<int>(column); }
  int y(size_t row) const { return top + cell * static_cast<int>(row); }
};

MatrixFrame frame_for(const DrawnMatrix& matrix, int heading_bottom) {
  int name_letters = 0;
  for (const std::string& name : matrix.columns)
    name_letters = std::max(name_letters, display_width(class_label(name)));
  int64_t largest_count = 0;
  for (const std::vector<int64_t>& row : matrix.counts)
    largest_count = std::max(largest_count, std::ranges::max(row));

  const int room_for_names = name_letters * letter_width + label_gap;
  const int room_for_a_count = display_width(text(largest_count)) * letter_width + label_gap;
  const int even_share = smallest_matrix / std::max(1, static_cast<int>(matrix.columns.size()));
  return {.left = picture_margin + room_for_names,
          .top = heading_bottom + room_for_names,
          .cell = std::max({text_line, room_for_a_count, even_share})};
}

std::string class_labels(const DrawnMatrix& matrix, const MatrixFrame& frame) {
  const int to_text = frame.cell / 2 + to_baseline;
  std::string labels;
  for (size_t row = 0; row < matrix.rows.size(); ++row) {
    const std::string name = class_label(matrix.rows[row].name);
    labels += svg::label(frame.left - label_gap, frame.y(row) + to_text, "end", svg::ink, name);
  }
  // In a group that is turned to read upwards, x runs up the page and y to the right.
  labels += "<g transform='rotate(-90)'>\n";
  for (size_t column = 0; column < matrix.columns.size(); ++column) {
    const std::string name = class_label(matrix.columns[column]);
    labels += svg::label(label_gap - frame.top, frame.x(column) + to_text, "start", svg::ink, name);
  }
  return labels + "</g>\n";
}

std::string cell_borders(const DrawnMatrix& matrix, const MatrixFrame& frame) {
  const size_t rows = matrix.rows.size();
  const size_t columns = matrix.columns.size();
  std::string path;
  for (size_t row = 0; row <= rows; ++row)
    path += text('M', frame.left, ' ', frame.y(row), 'H', frame.x(columns));
  for (size_t column = 0; column <= columns; ++column)
    path += text('M', frame.x(column), ' ', frame.top, 'V', frame.y(rows));
  return text("<path d='", path, "' stroke='#ddd'/>\n");
}

// A browser shows the title when the pointer rests on the cell, which saves following a long row and column.
std::string filled_cell(const DrawnMatrix& matrix, const MatrixFrame& frame, size_t row, size_t column) {
  constexpr double palest = 0.12;  // One mistake among thousands still shows.
  constexpr double darkest_under_black = 0.75;
  const int64_t count = matrix.counts[row][column];
  const ClassScores& actual = matrix.rows[row];
  const double share = static_cast<double>(count) / static_cast<double>(actual.count);
  const double opacity = palest + (1 - palest) * std::sqrt(share);  // The root tells small shares apart.

  const std::string title =
      text(actual.name, " → ", matrix.columns[column], ": ", count, " of ", actual.count);
  const std::string square = text(
      "<rect x='", frame.x(column), "' y='", frame.y(row), "' width='", frame.cell, "' height='", frame.cell,
      "' fill='", row == column ? svg::blue : svg::orange, "' fill-opacity='", opacity, "'/>");
  const int middle = frame.cell / 2;
  const std::string number =
      svg::label(frame.x(column) + middle, frame.y(row) + middle + to_baseline, "middle",
                 opacity > darkest_under_black ? "white" : "black", text(count));
  return text("<g><title>", svg::escaped(title), "</title>", square, number, "</g>\n");
}

std::vector<std::string> heading_lines(const ClassReport& report, const DrawnMatrix& matrix) {
  std::vector<std::string> lines{"Rows: the true class. Columns: the prediction.",
                                 "The darker a cell, the larger its share of the row."};
  if (matrix.rows.size() < report.classes.size())
    lines.push_back(
        text("The ", matrix.rows.size(), " most confused of ", report.classes.size(), " classes."));
  return lines;
}

}  // namespace

std::string confusion_svg(const ClassReport& report) {
  const DrawnMatrix matrix = matrix_to_draw(report);
  std::string elements;
  int baseline = picture_margin + svg::font_size;
  int right_edge = 0;
  for (const std::string& line : heading_lines(report, matrix)) {
    elements += svg::label(picture_margin, baseline, "start", svg::ink, line);
    baseline += text_line;
    right_edge = std::max(right_edge, display_width(line) * letter_width);
  }

  const MatrixFrame frame = frame_for(matrix, baseline);
  elements += class_labels(matrix, frame);
  elements += cell_borders(matrix, frame);
  for (size_t row = 0; row < matrix.rows.size(); ++row) {
    for (size_t column = 0; column < matrix.columns.size(); ++column) {
      if (matrix.counts[row][column] > 0) elements += filled_cell(matrix, frame, row, column);
    }
  }
  right_edge = std::max(right_edge, frame.x(matrix.columns.size()));
  return svg::document(right_edge + picture_margin, frame.y(matrix.rows.size()) + picture_margin, elements);
}

}  // namespace graft
