#include <iostream>
#include <string>
#include <utility>

#include "cli/commands.h"
#include "cli/console.h"
#include "framework/io/csv.h"
#include "models/data/predictions.h"
#include "models/data/text/model_text.h"
#include "models/train/answers.h"
#include "models/train/precision_notes.h"
#include "models/train/trained_model.h"

namespace graft::cli {
namespace {

void predict_answers(const TrainedModel& trained, const ApplyArguments& arguments) {
  const Data data = trained.open(arguments.data, Purpose::predict);
  say_notes(data);
  ModelWork work = work_on(trained.model(), *data.all);
  work.rows += static_cast<double>(data.all->size()) * static_cast<double>(arguments.tokens);
  say_notes(notes_on_precision(trained.model(), work));
  TextGenerator generator(trained, arguments.model);
  int64_t unfinished = 0;
  std::string header = "prediction\n";  // It waits for the first answer, so that a refusal leaves no output.
  answer_each(generator, *data.all, arguments.tokens, arguments.batch, [&](const GeneratedText& answer) {
    std::cout << std::exchange(header, "");
    // Readers of CSV pass over an empty line.
    std::cout << (answer.text.empty() ? R"("")" : csv_text_cell(answer.text)) << '\n' << std::flush;
    if (!answer.has_ended) ++unfinished;
  });
  std::cout << header;
  if (unfinished > 0)
    say(text("note: ", unfinished, " of ", data.all->size(), " answers stop at --tokens ", arguments.tokens));
}

}  // namespace

void predict(const ApplyArguments& arguments) {
  const TrainedModel trained(arguments.model, arguments.graph, arguments.adapter);
  const Preprocessing& model = trained.preprocessing();
  if (model.task == Task::next_token && has_tokenizer(model.files))
    return predict_answers(trained, arguments);
  prediction_header(model);  // Refuses a model that predicts nothing, before the data are read.
  const Data data = trained.open(arguments.data, Purpose::predict);
  say_notes(data);
  say_notes(notes_on_precision(trained.model(), work_on(trained.model(), *data.all)));
  std::span<const std::string> files = data.files;
  // It waits for the first rows, so that a refusal leaves no output.
  std::string header = prediction_header(model, /*with_files=*/!files.empty());
  const auto print = [&](std::span<const float> outputs) {
    std::cout << std::exchange(header, "") << prediction_rows(data.preprocessing, outputs, files);
    if (!files.empty()) files = files.subspan(outputs.size() / model.outputs);
  };
  trained.predict(*data.all, print, arguments.batch);
  std::cout << header;
}

}  // namespace graft::cli
