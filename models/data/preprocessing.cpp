// Turns a `Preprocessing` into the bytes of preprocessing.proto, and back.

#include "models/data/preprocessing.h"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include <preprocessing.pb.h>

#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "framework/io/proto_lists.h"
#include "framework/io/unicode.h"
#include "models/data/folder_preprocessing.h"

namespace graft {
namespace {

void store(const Scaling& scaling, proto::Scaling* message) {
  message->set_mean(scaling.mean);
  message->set_deviation(scaling.deviation);
}

void store(const Column& column, proto::Column* message) {
  message->set_name(column.name);
  store_list(column.categories, message->mutable_categories());
  store(column.scaling, message->mutable_scaling());
  message->set_flags_missing(column.flags_missing);
  if (column.bounds) {
    message->mutable_bounds()->set_lowest(column.bounds->lowest);
    message->mutable_bounds()->set_highest(column.bounds->highest);
  }
  message->set_date_part(static_cast<proto::Column::DatePart>(column.date_part));
  if (column.date_order) message->set_date_order(static_cast<proto::Column::DateOrder>(*column.date_order));
}

void store(const TextColumns& columns, proto::TextColumns* message) {
  store_list(columns.text, message->mutable_text());
  message->set_response(columns.response);
  message->set_match(columns.match);
}

void store(const ImageSize& size, proto::ImageSize* message) {
  message->set_width(size.width);
  message->set_height(size.height);
}

void store(const ImageSteps& steps, proto::ImageSteps* message) {
  store(steps.size, message->mutable_size());
  message->set_fit(static_cast<proto::ImageSteps::Fit>(steps.fit));
  store(steps.resized, message->mutable_resized());
  message->set_filter(static_cast<int32_t>(steps.filter));
  message->set_centres_on_even_pixel(steps.centres_on_even_pixel);
  message->set_rescale(steps.rescale);
  message->mutable_mean()->Add(steps.mean.begin(), steps.mean.end());
  message->mutable_deviation()->Add(steps.deviation.begin(), steps.deviation.end());
}

void store(const Preprocessing& preprocessing, proto::Preprocessing* message) {
  message->set_task(static_cast<proto::Preprocessing::Task>(preprocessing.task));
  store_list(preprocessing.input_dims, message->mutable_input_dims());
  message->set_outputs(preprocessing.outputs);
  store(preprocessing.pixel_scaling, message->mutable_pixel_scaling());
  store_list(preprocessing.vocabulary, message->mutable_vocabulary());
  for (const Column& column : preprocessing.columns) store(column, message->add_columns());
  message->set_target(preprocessing.target);
  store(preprocessing.target_scaling, message->mutable_target_scaling());
  store_list(preprocessing.class_names, message->mutable_class_names());
  store_map(preprocessing.had_percent_signs, message->mutable_had_percent_signs());
  if (preprocessing.decimal) message->set_decimal(std::string(1, *preprocessing.decimal));
  store_map(preprocessing.units, message->mutable_units());
  for (const Scaling& scaling : preprocessing.feature_scalings)
    store(scaling, message->add_feature_scalings());
  for (const Scaling& scaling : preprocessing.output_scalings) store(scaling, message->add_output_scalings());
  message->set_revision(preprocessing.revision);
  store_map(preprocessing.files, message->mutable_files());
  if (preprocessing.tokenized) store(*preprocessing.tokenized, message->mutable_tokenized());
  if (preprocessing.images) store(*preprocessing.images, message->mutable_images());
}

Scaling restore(const proto::Scaling& message) {
  return {.mean = message.mean(), .deviation = message.deviation()};
}

Column restore(const proto::Column& message) {
  Column column{.name{message.name()},
                .categories = restore_list(message.categories()),
                .scaling = restore(message.scaling()),
                .flags_missing = message.flags_missing(),
                .date_part = static_cast<DatePart>(message.date_part())};
  if (message.has_bounds())
    column.bounds = Bounds{.lowest = message.bounds().lowest(), .highest = message.bounds().highest()};
  if (message.has_date_order()) column.date_order = static_cast<DateOrder>(message.date_order());
  return column;
}

TextColumns restore(const proto::TextColumns& message) {
  return {.text = restore_list(message.text()), .response{message.response()}, .match{message.match()}};
}

ImageSize restore(const proto::ImageSize& message) {
  return {.width = message.width(), .height = message.height()};
}

ImageSteps restore(const proto::ImageSteps& message) {
  return {.size = restore(message.size()),
          .fit = static_cast<ImageSteps::Fit>(message.fit()),
          .resized = restore(message.resized()),
          .filter = static_cast<ResizeFilter>(message.filter()),
          .centres_on_even_pixel = message.centres_on_even_pixel(),
          .rescale = message.rescale(),
          .mean = {message.mean(0), message.mean(1), message.mean(2)},
          .deviation = {message.deviation(0), message.deviation(1), message.deviation(2)}};
}

template <class Item, class List>
std::vector<Item> restore_each(const List& list) {
  std::vector<Item> items;
  for (const auto& message : list) items.push_back(restore(message));
  return items;
}

Preprocessing restore(const proto::Preprocessing& message) {
  return {.task = static_cast<Task>(message.task()),
          .input_dims = restore_list(message.input_dims()),
          .outputs = message.outputs(),
          .pixel_scaling = restore(message.pixel_scaling()),
          .vocabulary = restore_list(message.vocabulary()),
          .columns = restore_each<Column>(message.columns()),
          .target{message.target()},
          .target_scaling = restore(message.target_scaling()),
          .class_names = restore_list(message.class_names()),
          .decimal = message.decimal().empty() ? std::nullopt : std::optional(message.decimal()[0]),
          .had_percent_signs = restore_map<bool>(message.had_percent_signs()),
          .units = restore_map<std::string>(message.units()),
          .feature_scalings = restore_each<Scaling>(message.feature_scalings()),
          .output_scalings = restore_each<Scaling>(message.output_scalings()),
          .revision = message.revision(),
          .files = restore_map<std::string>(message.files()),
          .tokenized = message.has_tokenized() ? std::optional(restore(message.tokenized())) : std::nullopt,
          .images = message.has_images() ? std::optional(restore(message.images())) : std::nullopt};
}

void check_column(const proto::Column& column, const std::string& file) {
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

void check_image_steps(const proto::ImageSteps& steps, const std::string& file) {
  const bool is_whole = steps.mean_size() == Image::channels && steps.deviation_size() == Image::channels;
  if (!is_whole || !proto::ImageSteps::Fit_IsValid(steps.fit()) || !restore(steps).are_sound())
    throw file_error(file, "its steps for photos are out of range");
}

// An export writes these files into a folder, and none may lead out of it.
void check_file_names(const proto::Preprocessing& preprocessing, const std::string& file) {
  for (const proto::Setting& carried : preprocessing.files()) {
    const std::string_view name = carried.name();
    const bool leaves_folder = name.starts_with('/') || name.find("..") != std::string_view::npos;
    if (name.empty() || leaves_folder || name.find('\0') != std::string_view::npos)
      throw file_error(file, "it carries a file with the name ", in_quotes(name));
  }
}

// A checkpoint's checksums show that the bytes are the writer's, not that the writer was right.
void check_preprocessing(const proto::Preprocessing& preprocessing, const std::string& file) {
  if (!proto::Preprocessing::Task_IsValid(preprocessing.task()))
    throw file_error(file, "its task is unknown");
  if (const std::string_view mark = preprocessing.decimal(); !mark.empty() && mark != "." && mark != ",")
    throw file_error(file, "its decimal mark is neither '.' nor ','");
  for (const int names : {preprocessing.class_names_size(), preprocessing.vocabulary_size()}) {
    if (names != 0 && names != preprocessing.outputs()) {
      throw file_error(file, "it has ", names, " names for ", preprocessing.outputs(), " outputs");
    }
  }
  for (const proto::Column& column : preprocessing.columns()) check_column(column, file);
  check_scalings(preprocessing, file);
  check_file_names(preprocessing, file);
  if (preprocessing.has_images()) check_image_steps(preprocessing.images(), file);
}

bool differ_only_in_case(const std::vector<std::string>& names) {
  std::set<std::string> folded;
  for (const std::string& name : names) folded.insert(plain_form(name, LetterCase::fold));
  return folded.size() < names.size();
}

// A reader of format 1 would merge "mW" with "MW", and pass over dates and the scalings of arrays.
bool misleads_version_1(const Preprocessing& data) {
  const auto is_new = [](const Column& column) {
    return column.date_part != DatePart::none || differ_only_in_case(column.categories);
  };
  const bool scales_labels = data.columns.empty() && data.target_scaling != Scaling{};
  const bool scales_arrays = scales_labels || !data.feature_scalings.empty() || !data.output_scalings.empty();
  return scales_arrays || differ_only_in_case(data.class_names) || std::ranges::any_of(data.columns, is_new);
}

uint32_t format_version_for(const Preprocessing& data) {
  // A reader of format 2 would take the model for one of bare token ids, and lose its tokenizer.
  if (data.tokenized || data.task == Task::embed || data.is_for_text_encoder()) return 3;
  if (data.images) return 3;  // It would export the model without its normalising.
  return misleads_version_1(data) ? 2 : 1;
}

Preprocessing decode_preprocessing(const EncodedPreprocessing& encoded, const std::string& file) {
  proto::Preprocessing message;
  if (!message.ParseFromString(encoded.bytes)) throw file_error(file, "damaged: its header does not parse");
  check_preprocessing(message, file);
  return restore(message);
}

}  // namespace

std::string input_name(const Column& column) {
  constexpr std::array suffixes{"", ".days", ".month", ".day", ".weekday", ".hour"};
  return column.name + suffixes.at(static_cast<size_t>(column.date_part));
}

Preprocessing Preprocessing::without_head() const {
  Preprocessing trunk = *this;
  trunk.task = Task::embed;
  trunk.outputs = 0;
  trunk.units.erase(target);
  trunk.had_percent_signs.erase(target);
  trunk.target.clear();
  trunk.target_scaling = {};
  trunk.output_scalings.clear();
  trunk.class_names.clear();
  return trunk;
}

Preprocessing::operator EncodedPreprocessing() const {
  proto::Preprocessing message;
  store(*this, &message);
  check_preprocessing(message, "the checkpoint to save");
  return {.bytes = message.SerializeAsString(), .format_version = format_version_for(*this)};
}

std::optional<Preprocessing> preprocessing_of(const Metadata& metadata, const std::string& path) {
  if (metadata.preprocessing) return decode_preprocessing(*metadata.preprocessing, path);
  if (is_model_folder(path)) return folder_preprocessing(metadata.model, path);
  return std::nullopt;
}

}  // namespace graft
