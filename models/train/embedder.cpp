#include "models/train/embedder.h"

#include <filesystem>
#include <ostream>
#include <utility>

#include "framework/io/atomic_file.h"
#include "framework/io/bytes.h"
#include "framework/io/csv.h"
#include "framework/io/file_error.h"
#include "framework/io/images/image.h"
#include "framework/io/npy.h"
#include "models/data/encoder_texts/text_datasets.h"
#include "models/data/text/model_text.h"
#include "models/families/family.h"
#include "models/families/listing.h"
#include "models/train/features.h"

namespace graft {
namespace {

bool takes_texts(const Model& model) { return model.settings().family().takes == SampleKind::texts; }

void require_trunk(const Model& model, const std::string& path) {
  if (model.has_trunk()) return;
  const std::string& kind = model.settings().kind;
  const std::string nature = model.settings().is_language_model() ? text("is a language model (", kind, ')')
                                                                  : text("is of the family ", kind);
  throw file_error(path, nature, ", which gives no embeddings; take a model of the family ",
                   in_words(families_where([](const Family& family) { return family.has_trunk(); }), "or"));
}

std::vector<Field> fields_to_embed(const TrainedModel& trained, std::optional<int64_t> image_size) {
  if (takes_texts(trained.model())) return text_fields();
  if (!image_size) return {{.name = "x", .dims = trained.preprocessing().input_dims}};
  return {{.name = "x", .dims = {Image::channels, *image_size, *image_size}}};
}

BatchedForward compile_embeddings(const TrainedModel& trained, const std::string& path,
                                  std::optional<int64_t> image_size) {
  const Model& model = trained.model();
  require_trunk(model, path);
  const auto embeddings = [&](const Inputs& in) {
    const Tensor features = features_of(model, in, Mode::eval);
    const bool is_classifier = model.settings().outputs > 0;
    return is_classifier ? features : model.head(features, Mode::eval);
  };
  return {model, fields_to_embed(trained, image_size), embeddings};
}

void save_files_list(const std::vector<std::string>& files, const std::string& path) {
  write_atomically(path, [&](std::ostream& out) {
    out << "file\n";
    for (const std::string& file : files) out << csv_text_cell(file) << '\n';
  });
}

}  // namespace

Embedder::Embedder(const std::string& path, GraphOptions options, const std::string& adapter,
                   std::optional<int64_t> image_size)
    : path_(path),
      image_size_(image_size),
      trained_(path, std::move(options), adapter),
      forward_(compile_embeddings(trained_, path, image_size)) {
  const Model& model = trained_.model();
  const Preprocessing& preprocessing = trained_.preprocessing();
  if (takes_texts(model) && has_tokenizer(preprocessing.files))
    reader_.emplace(preprocessing, path, model.graph().options().threads);
}

std::vector<float> Embedder::embed(std::string_view text) { return embed({text}); }

std::vector<float> Embedder::embed(std::span<const std::string> texts) {
  return embed(std::vector<std::string_view>(texts.begin(), texts.end()));
}

std::vector<float> Embedder::embed(std::span<const std::string_view> texts) {
  if (!takes_texts(trained_.model())) throw file_error(path_, "embeds images, not texts");
  if (!reader_) throw file_error(path_, "has no tokenizer, so it cannot read texts");
  std::vector<float> all;
  if (texts.empty()) return all;
  all.reserve(texts.size() * width());
  embed(*reader_->dataset(texts),
        [&](std::span<const float> rows) { all.insert(all.end(), rows.begin(), rows.end()); });
  return all;
}

Data Embedder::open(DataOptions options) const {
  if (options.image_size && options.image_size != image_size_)
    throw Error("an embedder is compiled for one size of image; give `image_size` to its constructor");
  options.image_size = image_size_;
  return trained_.open(std::move(options), Purpose::predict);
}

void Embedder::embed(const Dataset& data, const UseRows& use, const EmbedOptions& options) {
  int64_t done = 0;
  const auto use_and_tell = [&](std::span<const float> rows) {
    use(rows);
    done += std::ssize(rows) / width();
    if (options.on_progress) options.on_progress(done);
  };
  forward_.run(data, use_and_tell, {.batch = options.batch});
}

void Embedder::save(const Data& data, const std::string& path, const EmbedOptions& options) {
  if (!path.ends_with(".npy")) throw file_error(path, "must end in .npy, as embeddings are a NumPy array");
  if (!data.all) throw Error("the data to embed were opened for training; open them with Embedder::open");
  write_atomically(path, [&](std::ostream& out) {
    out << npy_header(data.all->size(), width());
    const auto write = [&](std::span<const float> rows) {
      if (!(out << as_chars(std::as_bytes(rows)))) throw os_error(path, "write");
    };
    embed(*data.all, write, options);
    // As late as can be: a failure until now leaves both files of an earlier call as they were.
    if (!data.files.empty()) save_files_list(data.files, files_list_of(path));
  });
}

std::string files_list_of(const std::string& npy_path) {
  return std::filesystem::path(npy_path).replace_extension(".files.csv");
}

}  // namespace graft
