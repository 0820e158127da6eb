#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/encoder_texts/text_reader.h"
#include "models/train/batched_forward.h"
#include "models/train/trained_model.h"

namespace graft {

struct EmbedOptions {
  std::optional<int64_t> batch;  ///< The most samples to compute at once.
  /// Is told now and then how many samples are done.
  std::function<void(int64_t done)> on_progress;
};

/// Turns texts or images into vectors, pooled and normalised as the model's folder says. A classifier gives
/// what its head reads. But for rounding, a sample's vector does not depend on the samples beside it.
///
///     Embedder embedder("all-MiniLM-L6-v2");
///     const std::vector<float> vector = embedder.embed("Where is my parcel?");
///
/// It keeps what it has compiled, so make one and use it often, from one thread at a time.
class Embedder {
 public:
  /// As `TrainedModel`. Throws if the model has no trunk, as a language model has none.
  /// `image_size` is as in `DataOptions`, and holds for all photos that it opens.
  explicit Embedder(const std::string& path, GraphOptions options = {}, const std::string& adapter = "",
                    std::optional<int64_t> image_size = {});

  const Model& model() const { return trained_.model(); }
  /// The numbers in one embedding.
  int64_t width() const { return forward_.width(); }

  // A text is UTF-8, and is cut to the model's length. These throw if the model takes images.

  std::vector<float> embed(std::string_view text);
  /// A row of `width` numbers for each, one after the other.
  std::vector<float> embed(std::span<const std::string_view> texts);
  std::vector<float> embed(std::span<const std::string> texts);
  std::vector<float> embed(std::initializer_list<std::string_view> texts) { return embed(std::span(texts)); }

  /// Opens a file of texts or a folder of images. The samples are `Data::all`.
  Data open(DataOptions options) const;
  /// Hands over a row for each sample, in order, some at a time.
  void embed(const Dataset& data, const UseRows& use, const EmbedOptions& options = {});
  /// Writes the rows to a .npy file, whole or not at all. For image files, it also writes their names to
  /// `files_list_of(path)`.
  void save(const Data& data, const std::string& path, const EmbedOptions& options = {});

 private:
  std::string path_;
  std::optional<int64_t> image_size_;
  TrainedModel trained_;
  BatchedForward forward_;
  std::optional<TextReader> reader_;  ///< If the model reads texts.
};

/// "photos.files.csv" for "photos.npy": a table whose column "file" tells which row is which image.
std::string files_list_of(const std::string& npy_path);

}  // namespace graft
