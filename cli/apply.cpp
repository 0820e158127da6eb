#include <format>
#include <iostream>

#include "cli/commands.h"
#include "cli/console.h"
#include "framework/io/json.h"
#include "models/data/predictions.h"
#include "models/train/trained_model.h"

namespace graft::cli {

void evaluate(const ApplyArguments& arguments) {
  const TrainedModel trained(arguments.model, arguments.graph, arguments.adapter);
  const Data data = trained.open(arguments.data, Purpose::evaluate);
  say_notes(data);
  const auto [scores, samples] = trained.evaluate(*data.all, arguments.batch);

  JsonObject results{{"loss", scores.at("loss")}};
  if (scores.contains("accuracy")) results.emplace_back("accuracy", scores.at("accuracy"));
  results.emplace_back("samples", samples);
  if (arguments.json) {
    std::cout << json_text(results) << '\n';
    return;
  }
  for (const auto& [name, result] : results)
    std::cout << std::visit([&](const auto& value) { return std::format("{:9}{}\n", name, value); }, result);
}

void predict(const ApplyArguments& arguments) {
  const TrainedModel trained(arguments.model, arguments.graph, arguments.adapter);
  const std::string header = prediction_header(trained.preprocessing());
  const Data data = trained.open(arguments.data, Purpose::predict);
  say_notes(data);
  std::cout << header;
  const auto print = [&](std::span<const float> outputs) {
    std::cout << prediction_rows(data.preprocessing, outputs);
  };
  trained.predict(*data.all, print, arguments.batch);
}

}  // namespace graft::cli
