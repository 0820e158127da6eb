#include "cli/command_line.h"

#include <algorithm>
#include <iostream>

#include <CLI/CLI.hpp>

#include "cli/byte_size.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/local_paths.h"
#include "framework/base/error.h"
#include "framework/base/parse_number.h"
#include "models/families/listing.h"

namespace graft::cli {
namespace {

// CLI11 alone would read 010 as octal, and wrap or clamp what is out of range.
CLI::Validator whole_number(int64_t lowest) {
  const auto check = [lowest](std::string& word) {
    const int64_t number = parse_number<int64_t>(word).value_or(lowest - 1);
    if (number < lowest) return text("must be a whole number from ", lowest, " up, not '", word, '\'');
    word = text(number);
    return std::string();
  };
  return {check, ""};
}

// For a count that may be 0.
constexpr int64_t zero_too = 0;

template <class Value>
CLI::Option* add_count(CLI::App& command, const std::string& flag, Value& value, const std::string& help,
                       int64_t lowest = 1) {
  return command.add_option(flag, value, help)->transform(whole_number(lowest))->type_name("N");
}

void add_model_argument(CLI::App& command, std::string& path) {
  command.add_option("MODEL", path, "A checkpoint, a Hugging Face model folder, or hf://ORG/NAME[@REVISION]")
      ->required()
      ->type_name("");
}

void add_adapter(CLI::App& command, std::string& folder) {
  command.add_option("--adapter", folder, "A PEFT folder with LoRA adapters for the model")->type_name("DIR");
}

void add_threads(CLI::App& command, GraphOptions& graph) {
  add_count(command, "--threads", graph.threads, "By default, one for each core");
}

void add_memory(CLI::App& command, GraphOptions& graph) {
  const auto to_bytes = [](std::string& word) {
    const std::optional<int64_t> bytes = parse_byte_size(word);
    if (!bytes) return text("must be a size such as 800M or 1.2G, not '", word, '\'');
    word = text(*bytes);
    return std::string();
  };
  command
      .add_option("--memory", graph.memory,
                  "The most for the whole process, as in 3G; by default what is free")
      ->transform(CLI::Validator(to_bytes, ""))
      ->type_name("SIZE");
}

void add_precision(CLI::App& command, GraphOptions& graph) {
  std::vector<std::string> names;
  for (const Precision precision : precisions) names.emplace_back(to_string(precision));
  const auto set = [&graph, names](const std::string& name) {
    graph.precision = precisions.at(std::ranges::find(names, name) - names.begin());
  };
  command
      .add_option_function<std::string>(
          "--precision", set, "What matmuls multiply in; by default f32. int8 is for frozen weights")
      ->check(CLI::IsMember(names));
}

void add_text_flags(CLI::App& command, DataOptions& data, const std::string& sources) {
  command.option_defaults()->group("Data");
  command.add_option("--data", data.source, sources)->required();
  data.on_progress = say_progress;
  command.add_option("--text", data.text, "The column or key with the text, for a model with a tokenizer")
      ->allow_extra_args(false)
      ->type_name("COLUMN");
  command.add_option("--response", data.response, "The one with the answer to that text")
      ->type_name("COLUMN");
  command.add_option("--encoding", data.encoding,
                     "Of a table or a text that is not UTF-8, as in windows-1252");
}

void add_photo_flags(CLI::App& command, DataOptions& data) {
  add_count(command, "--image-size", data.image_size,
            "The side in pixels that photos get; by default the model's");
}

void add_data_flags(CLI::App& command, DataOptions& data) {
  add_text_flags(
      command, data,
      "A folder of photos or of IDX files; a photo; a .csv, .tsv, .npy, .txt or .jsonl file; or 'spirals'");
  add_photo_flags(command, data);
  command.add_option("--labels", data.labels, "The .npy labels of a .npy source");
  command.add_option("--target", data.target, "The column or key to predict");
  command.add_option("--match", data.match, "The text that each --text is to be nearest to, as an embedding")
      ->type_name("COLUMN");
  command.add_option("--ignore", data.ignore, "A column to leave out; can be repeated")
      ->allow_extra_args(false);
  command.add_option("--categorical", data.categorical, "A column to read as categories; can be repeated")
      ->allow_extra_args(false);
  const auto set_decimal = [&](const std::string& mark) { data.decimal = mark[0]; };
  command.add_option_function<std::string>("--decimal", set_decimal, "The table's decimal mark")
      ->check(CLI::IsMember({".", ","}));
  const auto set_order = [&](const std::string& order) {
    if (order == "dmy") data.date_order = DateOrder::dmy;
    if (order == "mdy") data.date_order = DateOrder::mdy;
    if (order == "ymd") data.date_order = DateOrder::ymd;
  };
  command.add_option_function<std::string>("--date-order", set_order, "Of day, month and year in 01/02/03")
      ->check(CLI::IsMember({"dmy", "mdy", "ymd"}));
  const auto set_task = [&](const std::string& task) {
    data.task = task == "regress" ? Task::regress : Task::classify;
  };
  command.add_option_function<std::string>("--task", set_task, "Instead of what the target looks like")
      ->check(CLI::IsMember({"classify", "regress"}));
}

std::string families_with(int64_t SettingDefaults::* setting) {
  return in_words(families_where([&](const Family& family) { return family.defaults.*setting != 0; }));
}

// Each setting of a family's own is a flag: "state_size" is --state-size.
void add_own_setting_flags(CLI::App& command, OwnSettings& own) {
  OwnSettings of_any_family;
  for (const Family* family : all_families()) {
    of_any_family.insert(family->defaults.own.begin(), family->defaults.own.end());
  }
  for (const auto& setting : of_any_family) {
    const std::string& name = setting.first;
    std::string flag = "--" + name;
    std::ranges::replace(flag, '_', '-');
    const auto has_it = [&](const Family& family) { return family.defaults.own.contains(name); };
    const std::string help = text("Of ", in_words(families_where(has_it)), ": ", setting.second.type_name());
    const auto set = [&own, name](const std::string& value) { own[name] = value; };
    command.add_option_function<std::string>(flag, set, help)->type_name("VALUE");
  }
}

void add_model_flags(CLI::App& command, JobOptions& job) {
  command.option_defaults()->group("Model");
  ModelSettings& model = job.model;
  const std::string defaults = text("By default ", default_family(SampleKind::tokens).name, " for text, ",
                                    default_family(SampleKind::images).name, " for images, and ",
                                    default_family(SampleKind::numbers).name, " for rows");
  command.add_option("--model", model.kind, defaults)->check(CLI::IsMember(model_kinds()));
  add_count(command, "--hidden", model.hidden, "Sizes of the hidden layers, as in 256,128")->delimiter(',');
  add_count(command, "--layers", model.layers, "Of " + families_with(&SettingDefaults::layers));
  add_count(command, "--heads", model.heads, "Of the attention in " + families_with(&SettingDefaults::heads));
  add_count(command, "--width", model.width, "Of the embedding, or the first convolution's channels");
  add_count(command, "--context", model.context, "Tokens in a window, or the most in a record");
  command.add_option("--dropout", model.dropout, "The share to drop; by default a model folder's own, or 0")
      ->each([&job](const std::string& /*share*/) { job.inherit_dropout = false; });
  add_own_setting_flags(command, model.own);
  command.add_option("--init", job.init,
                     "Start from a checkpoint, a .safetensors file, a model folder or hf://ORG/NAME");
  command.add_flag("--partial-init", job.partial_init, "Load only the tensors that fit, as for a new head");
  command.add_option("--freeze", job.freeze, "Parameters not to train, as in 'conv*'; can be repeated")
      ->allow_extra_args(false);
  command.add_flag("--head-only", job.head_only, "Train only the head, on features that are computed once");
  command.add_flag("--train-norms", job.train_norms, "Train a pretrained model's batch norms on photos too");
  add_count(command, "--lora", model.lora_rank, "Train only adapters of this rank");
  command
      .add_option("--lora-alpha", model.lora_alpha, "Scales them by this over the rank; by default the rank")
      ->check(CLI::PositiveNumber.description(""));
  command
      .add_option("--lora-on", model.lora_on,
                  "Their linear layers, as in 'q_proj,*.mlp.*'; by default all but the head")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("GLOB");
  add_adapter(command, job.adapter);
}

void add_recipe_flags(CLI::App& command, JobOptions& job) {
  command.option_defaults()->group("Training (the defaults suit the model)");
  Recipe& recipe = job.recipe;
  add_count(command, "--epochs", recipe.epochs, "Passes over the data");
  add_count(command, "--steps", recipe.steps, "With --epochs too, whichever comes first ends the run");
  add_count(command, "--batch", recipe.batch, "Samples in a batch");
  add_count(command, "--accumulate", recipe.accumulate, "Batches in a step");
  command.add_flag_callback(
      "--no-shuffle", [&] { job.shuffle = false; }, "Take the samples in the file's order");
  add_count(command, "--seed", job.graph.seed, "The same seed and threads give the same bits", zero_too);
  add_threads(command, job.graph);
  add_memory(command, job.graph);
  add_precision(command, job.graph);
  command.add_option("--optimizer", recipe.optimizer)
      ->check(CLI::IsMember({"sgd", "adam", "adamw"}))
      ->capture_default_str();
  command.add_option("--lr", recipe.lr, "The highest learning rate");
  command.add_option("--momentum", recipe.momentum, "Of sgd, or Adam's beta1");
  command.add_option("--beta2", recipe.beta2, "Of adam and adamw");
  const std::string sparing = in_words(families_where(&Family::decays_only_matrices));
  command.add_option("--weight-decay", recipe.weight_decay, "In " + sparing + ", of the matrices alone");
  command.add_option("--clip", recipe.clip, "The largest norm of the gradients; 0 for any");
  command.add_option("--schedule", recipe.schedule)
      ->check(CLI::IsMember({"constant", "cosine"}))
      ->capture_default_str();
  add_count(command, "--warmup", recipe.warmup, "Steps in which the rate rises", zero_too);
  command.add_option("--min-lr", recipe.min_lr, "Where the cosine ends");
  command.add_option("--label-smoothing", recipe.label_smoothing,
                     "The share of a label to spread over all classes");
}

void add_job_flags(CLI::App& command, JobOptions& job) {
  add_data_flags(command, job.data);
  command.add_option("--valid", job.data.valid, "Data to validate on, of the same kind")->type_name("SOURCE");
  command.add_option("--valid-labels", job.data.valid_labels, "Their .npy labels");
  command.add_option("--valid-fraction", job.data.valid_fraction,
                     "Or the share to hold out; 0 for none, and by default up to 0.1");
  command.add_flag_callback(
      "--augment", [&] { job.augment = true; }, "Crop or shift, and mirror, training images at random");
  command.add_flag_callback(
             "--no-augment", [&] { job.augment = false; }, "Do not, though they are photos")
      ->excludes("--augment");
  add_model_flags(command, job);
  add_recipe_flags(command, job);
}

void add_train_flags(CLI::App& command, TrainArguments& arguments) {
  add_job_flags(command, arguments.job);
  command.get_option("--precision")->each([&](const std::string&) { arguments.names_precision = true; });
  command.option_defaults()->group("The run");
  FitOptions& fit = arguments.fit;
  command.add_option("--out", fit.out, "The run's folder; by default a new runs/MODEL-N");
  CLI::Option* resume = command.add_flag_callback(
      "--resume", [&] { fit.existing = ExistingRun::resume; }, "Go on from its last.ckpt");
  command
      .add_flag_callback(
          "--overwrite", [&] { fit.existing = ExistingRun::overwrite; }, "Replace the run in it")
      ->excludes(resume);
  add_count(command, "--save-every", fit.save_every, "Steps between checkpoints; by default a minute's worth",
            0);
  add_count(command, "--log-every", fit.log_every, "Steps between lines of metrics.jsonl")
      ->capture_default_str();
  add_count(command, "--valid-every", fit.valid_every,
            "Steps between validations; by default at most an epoch's", 0);
  add_count(command, "--patience", fit.patience, "Stop after so many validations without a lower loss",
            zero_too);
}

void add_explain_flags(CLI::App& command, ExplainArguments& arguments) {
  add_job_flags(command, arguments.job);
  command.option_defaults()->group("Instead of the plan");
  const auto set_pass = [&](const std::string& pass) { arguments.code = pass.empty() ? "gather" : pass; };
  const std::string passes = join(Routine::pass_names(), ", ");
  CLI::Option* code = command
                          .add_option_function<std::string>("--code", set_pass,
                                                            "The assignment code, after one of: " + passes)
                          ->expected(0, 1)
                          ->type_name("[PASS]");
  CLI::Option* profile =
      command.add_flag("--profile", arguments.profile, "The time of each kernel")->excludes(code);
  CLI::Option* dot =
      command.add_flag("--dot", arguments.dot, "A picture, for Graphviz")->excludes(code, profile);
  CLI::Option* candidates =
      command.add_flag("--candidates", arguments.candidates, "The tensors that each kernel was fused from")
          ->excludes(code, profile, dot);
  add_count(command, "--simulate", arguments.simulate,
            "The estimated time and speed-up on this many threads, and the kernels that lose most")
      ->excludes(code, profile, dot, candidates);
}

void add_apply_flags(CLI::App& command, ApplyArguments& arguments) {
  add_model_argument(command, arguments.model);
  add_adapter(command, arguments.adapter);
  add_count(command, "--batch", arguments.batch, "Samples in a batch; by default as in training");
  add_threads(command, arguments.graph);
  add_memory(command, arguments.graph);
  add_precision(command, arguments.graph);
  add_data_flags(command, arguments.data);
  add_count(command, "--context", arguments.data.context,
            "Tokens in a window, or the most in a record; by default as in training");
  command.add_option("--valid", arguments.data.valid, "Has no effect: only --data is read");
}

void add_predict_flags(CLI::App& command, ApplyArguments& arguments) {
  add_count(command, "--tokens", arguments.tokens, "The most in a language model's answer")
      ->capture_default_str();
  add_apply_flags(command, arguments);
  command.get_option("--batch")->description(
      "Samples in a batch; by default as in training, or 16 answers of a language model");
}

void add_tokenize_flags(CLI::App& command, ApplyArguments& arguments) {
  add_model_argument(command, arguments.model);
  add_threads(command, arguments.graph);
  add_text_flags(command, arguments.data, "A .jsonl, .csv, .tsv or .txt file");
}

void add_embed_flags(CLI::App& command, ApplyArguments& arguments) {
  add_model_argument(command, arguments.model);
  command.add_option("--to", arguments.to, "The .npy file to write")->required();
  add_adapter(command, arguments.adapter);
  add_count(command, "--batch", arguments.batch, "The most samples to compute at once");
  add_threads(command, arguments.graph);
  add_memory(command, arguments.graph);
  add_precision(command, arguments.graph);
  add_text_flags(command, arguments.data, "A .csv, .tsv, .jsonl or .txt file, or a folder of images");
  add_photo_flags(command, arguments.data);
  add_count(command, "--context", arguments.data.context,
            "The most tokens in a text; by default the model's");
}

void add_eval_flags(CLI::App& command, ApplyArguments& arguments) {
  command.add_flag("--json", arguments.json, "Print one JSON object");
  add_apply_flags(command, arguments);
  command.add_option("--valid-fraction", arguments.data.valid_fraction, "Has no effect: all the data count");
}

void add_generate_flags(CLI::App& command, GenerateArguments& arguments) {
  add_model_argument(command, arguments.model);
  add_adapter(command, arguments.adapter);
  // CLI11 would take an empty word for no value at all.
  const auto add_words = [&](const char* flag, std::optional<std::string>& words, const char* help) {
    return command.add_option_function<std::string>(
        flag, [&words](const std::string& given) { words = given; }, help);
  };
  CLI::Option* prompt = add_words("--prompt", arguments.prompt, "The text to continue, or the user's turn");
  CLI::Option* chat =
      command.add_flag("--chat", arguments.chat, "Answer the prompt; without one, each line that is typed");
  CLI::Option* system = add_words("--system", arguments.system, "The system message; implies --chat");
  add_count(command, "--prompt-ids", arguments.prompt_ids, "Token ids to continue, as in 464,3290", zero_too)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(prompt, chat, system);
  TextOptions& sampling = arguments.sampling;
  add_count(command, "--tokens", sampling.tokens, "The most to add; by default 200, or 2048 in a chat",
            zero_too);
  command.add_option("--temperature", sampling.temperature, "0 always takes the likeliest");
  add_count(command, "--top-k", sampling.top_k, "Draw from so many of the likeliest; 0 for all", 0);
  command.add_option("--top-p", sampling.top_p,
                     "Draw from the fewest that together are so likely; 1 for all");
  command.add_option("--repetition-penalty", sampling.repetition_penalty, "Above 1, repeat tokens less");
  add_count(command, "--seed", sampling.seed, "The same seed gives the same text", zero_too);
  add_threads(command, arguments.graph);
  add_precision(command, arguments.graph);
}

void add_export_flags(CLI::App& command, ExportArguments& arguments) {
  add_model_argument(command, arguments.model);
  command.add_option("--to", arguments.to, "A .gguf, .safetensors or .onnx file, or DIR/ for a model folder")
      ->required();
  const auto set_adapter = [&](const std::string& folder) {
    arguments.adapter = folder;
    arguments.writes_adapter = folder.empty();
  };
  command
      .add_option_function<std::string>(
          "--adapter", set_adapter,
          "Alone: write just the adapters, as a PEFT folder. With such a folder: merge it in")
      ->expected(0, 1)
      ->type_name("[DIR]");

  std::vector<std::string> types;
  for (const GgufTypeInfo& info : gguf_types) types.emplace_back(info.name);
  const auto set_type = [&](const std::string& name) {
    arguments.type = std::ranges::find(gguf_types, name, &GgufTypeInfo::name)->type;
  };
  command.add_option_function<std::string>("--type", set_type, "Of a .gguf file's matrices; by default f16")
      ->check(CLI::IsMember(types));
  add_count(command, "--context", arguments.context, "The most tokens that a .gguf file is meant for");
}

}  // namespace

int run(int argc, char** argv) {
  CLI::App app("Trains neural networks on CPUs.", "graft");
  app.set_version_flag("--version", "graft " GRAFT_VERSION);
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return text("graft: ", error.what(), " (see --help)\n");
  });
  int status = 0;
  const auto command = [&](const char* name, const char* help, std::function<void()> action) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback(std::move(action));
  };

  TrainArguments training;
  add_train_flags(command("train", "Train a model", [&] { status = train(with_local_paths(training)); }),
                  training);
  ApplyArguments applying;
  add_eval_flags(
      command("eval", "Measure loss, accuracy and F1", [&] { evaluate(with_local_paths(applying)); }),
      applying);
  add_predict_flags(command("predict", "Write a prediction for each row, as CSV",
                            [&] { predict(with_local_paths(applying)); }),
                    applying);
  add_embed_flags(
      command("embed", "Write a vector for each text or image", [&] { embed(with_local_paths(applying)); }),
      applying);
  add_tokenize_flags(command("tokenize", "Write the token ids of each record",
                             [&] { tokenize(with_local_paths(applying, Needed::tokenizer)); }),
                     applying);
  GenerateArguments generating;
  add_generate_flags(command("generate", "Sample text", [&] { generate(with_local_paths(generating)); }),
                     generating);
  std::string model;
  add_model_argument(
      command("inspect", "List a model's settings and tensors", [&] { inspect(local_path(model)); }), model);
  ExportArguments exporting;
  add_export_flags(command("export", "Write a model for other programs",
                           [&] { export_model(with_local_paths(exporting)); }),
                   exporting);
  ExplainArguments explaining;
  add_explain_flags(
      command("explain", "Show the compiled training step", [&] { explain(with_local_paths(explaining)); }),
      explaining);

  constexpr int usage_error = 2;  // Bad input of any other kind ends with 1.
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_error;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return usage_error;
  }
  if (!std::cout.flush()) throw Error("cannot write to standard output");
  return status;
}

}  // namespace graft::cli
