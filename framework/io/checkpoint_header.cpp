#include "framework/io/checkpoint_header.h"

#include <algorithm>
#include <set>

#include <checkpoint.pb.h>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"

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
  if (column.bounds) {
    message->mutable_bounds()->set_lowest(column.bounds->lowest);
    message->mutable_bounds()->set_highest(column.bounds->highest);
  }
  message->set_date_part(static_cast<proto::Column::DatePart>(column.date_part));
  if (column.date_order) message->set_date_order(static_cast<proto::Column::DateOrder>(*column.date_order));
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
  store(preprocessing.units, message->mutable_units());
  for (const Scaling& scaling : preprocessing.feature_scalings)
    store(scaling, message->add_feature_scalings());
  for (const Scaling& scaling : preprocessing.output_scalings) store(scaling, message->add_output_scalings());
  message->set_revision(preprocessing.revision);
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
  Column column{.name{message.name()},
                .categories = restore_vector(message.categories()),
                .scaling = restore(message.scaling()),
                .flags_missing = message.flags_missing(),
                .date_part = static_cast<DatePart>(message.date_part())};
  if (message.has_bounds()) column.bounds = Bounds{message.bounds().lowest(), message.bounds().highest()};
  if (message.has_date_order()) column.date_order = static_cast<DateOrder>(message.date_order());
  return column;
}

template <class Item, class List>
std::vector<Item> restore_each(const List& list) {
  std::vector<Item> items;
  for (const auto& message : list) items.push_back(restore(message));
  return items;
}

Preprocessing restore(const proto::Preprocessing& message) {
  return {.task = static_cast<Task>(message.task()),
          .input_dims = restore_vector(message.input_dims()),
          .outputs = message.outputs(),
          .pixel_scaling = restore(message.pixel_scaling()),
          .vocabulary = restore_vector(message.vocabulary()),
          .columns = restore_each<Column>(message.columns()),
          .target{message.target()},
          .target_scaling = restore(message.target_scaling()),
          .class_names = restore_vector(message.class_names()),
          .decimal = message.decimal().empty() ? std::nullopt : std::optional(message.decimal()[0]),
          .had_percent_signs = restore_map<bool>(message.had_percent_signs()),
          .units = restore_map<std::string>(message.units()),
          .feature_scalings = restore_each<Scaling>(message.feature_scalings()),
          .output_scalings = restore_each<Scaling>(message.output_scalings()),
          .revision = message.revision()};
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

void check(const proto::Column& column, const std::string& file) {
  if (!proto::Column::DatePart_IsValid(column.date_part()) ||
      !proto::Column::DateOrder_IsValid(column.date_order()))
    throw file_error(file, "column ", in_quotes(column.name()), " is read as a date in an unknown way");
  if (!(column.bounds().lowest() <= column.bounds().highest()))
    throw file_error(file, "column ", in_quotes(column.name()), " has its bounds out of order");
}

void check_scalings(const proto::Preprocessing& preprocessing, const std::string& file) {
  const int features = preprocessing.feature_scalings_size();
  const bool fits_rows = preprocessing.input_dims_size() == 1 && preprocessing.input_dims(0) == features;
  if (features != 0 && !fits_rows)
    throw file_error(file, "its ", features, " scalings do not fit its inputs");
  const int outputs = preprocessing.output_scalings_size();
  if (outputs != 0 && outputs != preprocessing.outputs())
    throw file_error(file, "it has ", outputs, " scalings for ", preprocessing.outputs(), " outputs");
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
  for (const proto::Column& column : preprocessing.columns()) check(column, file);
  check_scalings(preprocessing, file);
  const proto::Progress& progress = message.progress();
  if (progress.step() < 0 || progress.epoch() < 0 || progress.position() < 0) {
    throw file_error(file, "its step, epoch or position is negative");
  }
}

bool differ_only_in_case(const std::vector<std::string>& names) {
  std::set<std::string> folded;
  for (const std::string& name : names) folded.insert(plain_form(name, LetterCase::fold));
  return folded.size() < names.size();
}

// It would merge "mW" with "MW", and pass over dates and the scalings of arrays.
bool misleads_version_1(const Preprocessing& data) {
  const auto is_new = [](const Column& column) {
    return column.date_part != DatePart::none || differ_only_in_case(column.categories);
  };
  const bool scales_labels = data.columns.empty() && data.target_scaling != Scaling{};
  return scales_labels || !data.feature_scalings.empty() || !data.output_scalings.empty() ||
         differ_only_in_case(data.class_names) || std::ranges::any_of(data.columns, is_new);
}

}  // namespace

uint32_t lowest_checkpoint_version(const Metadata& metadata) {
  return metadata.preprocessing && misleads_version_1(*metadata.preprocessing) ? 2 : 1;
}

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
