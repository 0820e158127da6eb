#include <algorithm>
#include <iostream>
#include <span>

#include "cli/commands.h"
#include "cli/console.h"
#include "framework/io/json.h"
#include "framework/io/unicode.h"
#include "models/train/precision_notes.h"
#include "models/train/trained_model.h"

namespace graft::cli {
namespace {

/// Scripts may read the first lines by their place, so any further scores follow "samples".
JsonObject overall_figures(const Evaluation& evaluation) {
  Scores scores = evaluation.scores;
  JsonObject figures;
  for (const char* const name : {"loss", "accuracy"}) {
    if (const auto score = scores.extract(name)) figures.emplace_back(name, score.mapped());
  }
  figures.emplace_back("samples", evaluation.samples);
  add_scores(figures, "", scores);
  return figures;
}

std::span<const Confusion> most_confused(const ClassReport& report) {
  constexpr size_t most_pairs = 10;
  return std::span(report.confusions).first(std::min(most_pairs, report.confusions.size()));
}

JsonTables class_tables(const ClassReport& report) {
  std::vector<JsonObject> classes;
  for (const ClassScores& scores : report.classes) {
    classes.push_back({{"class", scores.name},
                       {"precision", scores.precision()},
                       {"recall", scores.recall()},
                       {"f1", scores.f1()},
                       {"count", scores.count}});
  }
  std::vector<JsonObject> confused;
  for (const auto& [actual, predicted, count] : most_confused(report)) {
    confused.push_back({{"class", report.classes[actual].name},
                        {"predicted", report.classes[predicted].name},
                        {"count", count}});
  }
  return {{"classes", classes}, {"confused", confused}};
}

void print_figures(const JsonObject& figures) {
  for (const auto& [name, figure] : figures) {
    const double* const score = std::get_if<double>(&figure);
    std::cout << padded(name, display_width("accuracy")) << ' '
              << (score != nullptr ? exact_text(*score) : text(std::get<int64_t>(figure))) << '\n';
  }
}

// The names come last, so that no name, however long or wide, shifts the numbers, and none starts a line that
// a script would take for a score's.
void print_classes(const ClassReport& report) {
  const auto column = [](const std::string& cell) { return right_aligned(cell, display_width("precision")); };
  std::cout << "\nprecision   recall       f1    count  class\n";
  for (const ClassScores& scores : report.classes) {
    std::cout << column(percent(scores.precision())) << column(percent(scores.recall()))
              << column(percent(scores.f1())) << column(text(scores.count)) << "  " << printable(scores.name)
              << '\n';
  }
}

void print_confusions(const ClassReport& report) {
  if (report.confusions.empty()) return;
  const std::string heading = "most confused";
  const auto name_of = [&](size_t place) { return printable(report.classes[place].name); };
  int name_width = display_width(heading);
  for (const Confusion& confusion : most_confused(report))
    name_width = std::max(name_width, display_width(name_of(confusion.actual)));

  const auto print_row = [&](const std::string& count, const std::string& actual,
                             const std::string& predicted) {
    std::cout << right_aligned(count, display_width("precision")) << "  " << padded(actual, name_width)
              << "  " << predicted << '\n';
  };
  std::cout << '\n';
  print_row("count", heading, "taken for");
  for (const auto& [actual, predicted, count] : most_confused(report))
    print_row(text(count), name_of(actual), name_of(predicted));
}

}  // namespace

void evaluate(const ApplyArguments& arguments) {
  const TrainedModel trained(arguments.model, arguments.graph, arguments.adapter);
  const Data data = trained.open(arguments.data, Purpose::evaluate);
  say_notes(data);
  say_notes(notes_on_precision(trained.model(), work_on(trained.model(), *data.all)));
  const Evaluation evaluation = trained.evaluate(*data.all, arguments.batch);
  const std::optional<ClassReport>& report = evaluation.report;
  if (arguments.json) {
    std::cout << json_text(overall_figures(evaluation), report ? class_tables(*report) : JsonTables{})
              << '\n';
    return;
  }
  print_figures(overall_figures(evaluation));
  if (!report) return;
  print_classes(*report);
  print_confusions(*report);
}

}  // namespace graft::cli
