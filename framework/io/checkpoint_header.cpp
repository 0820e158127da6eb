#include <checkpoint.pb.h>

#include <graft/io/checkpoint_header.h>
#include <graft/io/file_error.h>

namespace graft {
namespace {

template <class Value, class Entry>
void store(const std::map<std::string, Value>& entries, google::protobuf::RepeatedPtrField<Entry>* list) {
  for (const auto& [name, value] : entries) {
    Entry* entry = list->Add();
    entry->set_name(name);
    entry->set_value(value);
  }
}

template <class Item, class List>
void store(const std::vector<Item>& items, List* list) {
  list->Assign(items.begin(), items.end());
}

void store(const Scaling& scaling, proto::Scaling* message) {
  message->set_mean(scaling.mean);
  message->set_deviation(scaling.deviation);
}

void store(const Column& column, proto::Column* message) {
  message->set_name(column.name);
  store(column.categories, message->mutable_categories());
  store(column.scaling, message->mutable_scaling());
  message->set_flags_missing(column.flags_missing);
}

void store(const Preprocessing& preprocessing, proto::Preprocessing* message) {
  message->set_task(static_cast<proto::Preprocessing::Task>(preprocessing.task));
  store(preprocessing.input_dims, message->mutable_input_dims());
  message->set_outputs(preprocessing.outputs);
  store(preprocessing.pixel_scaling, message->mutable_pixel_scaling());
  store(preprocessing.vocabulary, message->mutable_vocabulary());
  for (const Column& column : preprocessing.columns) store(column, message->add_columns());
  message->set_target(preprocessing.target);
  store(preprocessing.target_scaling, message->mutable_target_scaling());
  store(preprocessing.class_names, message->mutable_class_names());
  store(preprocessing.had_percent_signs, message->mutable_had_percent_signs());
  if (preprocessing.decimal) message->set_decimal(std::string(1, *preprocessing.decimal));
}

void store(const Progress& progress, proto::Progress* message) {
  message->set_step(progress.step);
  message->set_epoch(progress.epoch);
  message->set_position(progress.position);
  message->set_seed(progress.seed);
  message->set_data_fingerprint(progress.data_fingerprint);
  if (progress.best_validation) message->set_best_validation(*progress.best_validation);
  message->set_validations_since_best(progress.validations_since_best);
  message->set_seconds(progress.seconds);
  store(progress.figures, message->mutable_figures());
}

void store(const TensorInfo& info, proto::Tensor* message) {
  message->set_name(info.name);
  message->set_type(info.type == ElementType::f32 ? proto::Tensor::F32 : proto::Tensor::I32);
  store(info.dims, message->mutable_dims());
  message->set_is_training_state(info.is_training_state);
}

template <class Value, class List>
std::map<std::string, Value> restore_map(const List& list) {
  std::map<std::string, Value> entries;
  for (const auto& entry : list) entries.emplace(entry.name(), entry.value());
  return entries;
}

template <class List>
std::vector<typename List::value_type> restore_vector(const List& list) {
  return {list.begin(), list.end()};
}

Scaling restore(const proto::Scaling& message) { return {message.mean(), message.deviation()}; }

Column restore(const proto::Column& message) {
  return {.name{message.name()},
          .categories = restore_vector(message.categories()),
          .scaling = restore(message.scaling()),
          .flags_missing = message.flags_missing()};
}

Preprocessing restore(const proto::Preprocessing& message) {
  std::vector<Column> columns;
  for (const proto::Column& column : message.columns()) columns.push_back(restore(column));
  return {.task = static_cast<Task>(message.task()),
          .input_dims = restore_vector(message.input_dims()),
          .outputs = message.outputs(),
          .pixel_scaling = restore(message.pixel_scaling()),
          .vocabulary = restore_vector(message.vocabulary()),
          .columns = std::move(columns),
          .target{message.target()},
          .target_scaling = restore(message.target_scaling()),
          .class_names = restore_vector(message.class_names()),
          .decimal = message.decimal().empty() ? std::nullopt : std::optional(message.decimal()[0]),
          .had_percent_signs = restore_map<bool>(message.had_percent_signs())};
}

Progress restore(const proto::Progress& message) {
  return {.step = message.step(),
          .epoch = message.epoch(),
          .position = message.position(),
          .seed = message.seed(),
          .data_fingerprint = message.data_fingerprint(),
          .best_validation =
              message.has_best_validation() ? std::optional(message.best_validation()) : std::nullopt,
          .validations_since_best = message.validations_since_best(),
          .seconds = message.seconds(),
          .figures = restore_map<double>(message.figures())};
}

TensorInfo restore(const proto::Tensor& message) {
  return {.name{message.name()},
          .type = message.type() == proto::Tensor::F32 ? ElementType::f32 : ElementType::i32,
          .dims = restore_vector(message.dims()),
          .is_training_state = message.is_training_state()};
}

// Checksums show that the bytes are the writer's, not that the writer was right.
void check(const proto::CheckpointHeader& message, const std::string& file) {
  for (const proto::Tensor& tensor : message.tensors()) {
    if (!proto::Tensor::Type_IsValid(tensor.type())) {
      throw file_error(file, "tensor ", in_quotes(tensor.name()), " has an unknown element type");
    }
  }
  const proto::Preprocessing& preprocessing = message.preprocessing();
  if (!proto::Preprocessing::Task_IsValid(preprocessing.task()))
    throw file_error(file, "its task is unknown");
  if (const std::string_view mark = preprocessing.decimal(); !mark.empty() && mark != "." && mark != ",")
    throw file_error(file, "its decimal mark is neither '.' nor ','");
  for (const int names : {preprocessing.class_names_size(), preprocessing.vocabulary_size()}) {
    if (names != 0 && names != preprocessing.outputs()) {
      throw file_error(file, "it has ", names, " names for ", preprocessing.outputs(), " outputs");
    }
  }
  const proto::Progress& progress = message.progress();
  if (progress.step() < 0 || progress.epoch() < 0 || progress.position() < 0) {
    throw file_error(file, "its step, epoch or position is negative");
  }
}

}  // namespace

std::string serialize_checkpoint_header(const CheckpointHeader& header) {
  const Metadata& metadata = header.metadata;
  proto::CheckpointHeader message;
  for (const TensorInfo& info : header.tensors) store(info, message.add_tensors());
  store(metadata.model, message.mutable_model());
  if (metadata.preprocessing) store(*metadata.preprocessing, message.mutable_preprocessing());
  store(metadata.training, message.mutable_training());
  store(metadata.progress, message.mutable_progress());
  check(message, "the checkpoint to save");
  return message.SerializeAsString();
}

CheckpointHeader parse_checkpoint_header(std::string_view bytes, const std::string& file) {
  proto::CheckpointHeader message;
  if (!message.ParseFromString(bytes)) throw file_error(file, "damaged: its header does not parse");
  check(message, file);

  CheckpointHeader header;
  for (const proto::Tensor& tensor : message.tensors()) header.tensors.push_back(restore(tensor));
  header.metadata.model = restore_map<std::string>(message.model());
  if (message.has_preprocessing()) header.metadata.preprocessing = restore(message.preprocessing());
  header.metadata.training = restore_map<std::string>(message.training());
  header.metadata.progress = restore(message.progress());
  return header;
}

}  // namespace graft
