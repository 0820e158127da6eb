#pragma once

#include "framework/io/gguf_type.h"
#include "models/train/job.h"
#include "models/train/text_generator.h"

// What each command is told, and the function that runs it. Results go to standard output, all else to
// standard error, and bad input throws.

namespace graft::cli {

struct TrainArguments {
  JobOptions job;
  FitOptions fit;
  bool names_precision = false;  ///< If not, a run that is resumed keeps its own.
};
/// Returns the exit status, which tells of an interruption.
int train(TrainArguments arguments);

struct ExplainArguments {
  JobOptions job;
  std::optional<std::string> code;  ///< The pass after which to show it.
  std::optional<int> simulate;      ///< On how many threads.
  bool candidates = false;
  bool profile = false;
  bool dot = false;
};
void explain(const ExplainArguments& arguments);

/// For the commands that run a trained model on data.
struct ApplyArguments {
  std::string model;
  std::string adapter;
  GraphOptions graph;
  DataOptions data;
  std::optional<int64_t> batch;
  bool json = false;
  int64_t tokens = 512;  ///< The most in a language model's answer.
  std::string to;        ///< The file for embeddings.
};
void embed(const ApplyArguments& arguments);
void evaluate(const ApplyArguments& arguments);
void predict(const ApplyArguments& arguments);
void tokenize(const ApplyArguments& arguments);

struct GenerateArguments {
  std::string model;
  std::string adapter;
  GraphOptions graph;
  std::optional<std::string> prompt;
  std::vector<int32_t> prompt_ids;
  bool chat = false;
  std::optional<std::string> system;
  TextOptions sampling;
};
void generate(const GenerateArguments& arguments);

void inspect(const std::string& model);

struct ExportArguments {
  std::string model;
  std::string adapter;  ///< A folder of adapters to put on the model first.
  std::string to;
  bool writes_adapter = false;
  std::optional<GgufType> type;
  std::optional<int64_t> context;
};
void export_model(const ExportArguments& arguments);

}  // namespace graft::cli
