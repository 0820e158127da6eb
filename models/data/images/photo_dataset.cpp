#include "models/data/images/photo_dataset.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "framework/base/random.h"
#include "framework/io/blob.h"
#include "framework/io/file_error.h"
#include "framework/io/records.h"
#include "framework/io/unicode.h"
#include "framework/runtime/threads.h"
#include "models/data/detail/tasks.h"

namespace graft {
namespace {

void for_each_photo(size_t count, int threads, const std::function<void(size_t)>& task) {
  run_tasks(count, runtime::thread_count(threads), task);
}

class PhotoDataset final : public Dataset {
 public:
  PhotoDataset(PhotoFiles files, const PhotoLoading& loading) : files_(std::move(files)), loading_(loading) {}

  int64_t size() const override { return std::ssize(files_.paths); }

  std::vector<Field> fields() const override {
    std::vector<Field> all{{.name = "x", .dims = loading_.steps.dims()}};
    if (!files_.labels.empty()) all.push_back({.name = "y", .type = ElementType::i32});
    return all;
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
    const std::span<float> x = batch.floats("x");
    for_each_photo(samples.size(), loading_.threads, [&](size_t row) {
      const std::vector<float> inputs = inputs_of(samples[row], key);
      std::ranges::copy(inputs, x.subspan(row * inputs.size()).begin());
    });
    if (files_.labels.empty()) return;
    const std::span<int32_t> y = batch.ints("y");
    for (size_t row = 0; row < samples.size(); ++row) y[row] = files_.labels[samples[row]];
  }

  bool reads_ahead() const override { return true; }

  void read_ahead(std::span<const int64_t> samples) const override {
    for (const int64_t sample : samples) start_reading(files_.paths[sample]);
  }

 private:
  std::vector<float> inputs_of(int64_t sample, uint64_t key) const {
    const ImageFile photo(files_.paths[sample]);
    if (!loading_.crops_at_random) return image_inputs(loading_.steps, photo);
    return random_image_inputs(loading_.steps, photo, random_bits(key, sample));
  }

  PhotoFiles files_;
  PhotoLoading loading_;
};

struct PhotoCheck {
  uint32_t checksum = 0;
  int64_t shorter_side = 0;
  std::string fault;
};

PhotoCheck check_photo(const std::string& path) {
  try {
    const Blob file = Blob::map_file(path);
    const ImageFile photo(file);
    photo.check();
    const ImageSize size = photo.size();
    return {.checksum = crc32c(file.bytes()), .shorter_side = std::min(size.width, size.height)};
  } catch (const Error& fault) {
    return {.fault = printable(fault.what())};
  }
}

std::vector<PhotoCheck> check_each(const std::vector<std::string>& paths, const DataOptions& options) {
  // Between two reports. So many large photos take a second or two, and the threads seldom wait for each
  // other.
  constexpr int64_t photos_for_each_thread = 32;
  const int64_t at_once = photos_for_each_thread * runtime::thread_count(options.threads);
  const int64_t all = std::ssize(paths);
  const auto report = [&](int64_t done) {
    if (options.on_progress) options.on_progress("Checking the photos", done, all);
  };

  std::vector<PhotoCheck> checks(all);
  for (int64_t first = 0; first < all; first += at_once) {
    report(first);
    const auto check = [&](size_t index) { checks[first + index] = check_photo(paths[first + index]); };
    for_each_photo(std::min(at_once, all - first), options.threads, check);
  }
  report(all);
  return checks;
}

void refuse_faults(const std::string& source, const std::vector<PhotoCheck>& checks) {
  constexpr size_t most_shown = 20;
  std::vector<std::string> faults;
  for (const PhotoCheck& check : checks) {
    if (!check.fault.empty()) faults.push_back(check.fault);
  }
  const size_t count = faults.size();
  if (count == 0) return;
  if (count == 1) throw Error(faults[0]);
  if (count > most_shown) {
    faults.resize(most_shown);
    faults.push_back(text("and ", count - most_shown, " more"));
  }
  throw file_error(source, count, " of its ", checks.size(),
                   " photos cannot be read; replace or remove them\n  ", join(faults, "\n  "));
}

}  // namespace

CheckedPhotos check_photos(const std::vector<std::string>& paths, const DataOptions& options) {
  std::vector<PhotoCheck> checks = check_each(paths, options);
  refuse_faults(options.source, checks);

  uint64_t fingerprint = 0;
  for (const PhotoCheck& check : checks) fingerprint = random_bits(fingerprint, check.checksum);
  const auto median = checks.begin() + std::ssize(checks) / 2;
  std::ranges::nth_element(checks, median, {}, &PhotoCheck::shorter_side);
  return {.fingerprint = fingerprint, .median_side = median->shorter_side};
}

SharedDataset photo_dataset(PhotoFiles files, const PhotoLoading& loading) {
  return std::make_shared<PhotoDataset>(std::move(files), loading);
}

}  // namespace graft
