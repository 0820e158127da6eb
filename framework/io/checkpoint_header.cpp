#include "framework/io/checkpoint_header.h"

#include <optional>

#include <checkpoint.pb.h>

#include "framework/io/file_error.h"
#include "framework/io/proto_lists.h"

namespace graft {
namespace {

void store(const Progress& progress, proto::Progress* message) {
  message->set_step(progress.step);
  message->set_epoch(progress.epoch);
  message->set_position(progress.position);
  message->set_seed(progress.seed);
  message->set_data_fingerprint(progress.data_fingerprint);
  if (progress.best_validation) message->set_best_validation(*progress.best_validation);
  message->set_validations_since_best(progress.validations_since_best);
  message->set_seconds(progress.seconds);
  store_map(progress.figures, message->mutable_figures());
}

void store(const TensorInfo& info, proto::Tensor* message) {
  const ElementInfo& type = element_info(info.type);
  if (!type.for_tensors) refuse_tensor_type(info.type, in_quotes(info.name) + " in a checkpoint");
  message->set_name(info.name);
  message->set_type(type.checkpoint_number.value());
  store_list(info.dims, message->mutable_dims());
  message->set_is_training_state(info.is_training_state);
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

TensorInfo restore(const proto::Tensor& message, const std::string& file) {
  const std::optional<ElementType> type = find_element_type(&ElementInfo::checkpoint_number, message.type());
  if (!type) throw file_error(file, "tensor ", in_quotes(message.name()), " has an unknown element type");
  if (message.is_halved() && *type != ElementType::f32)
    throw file_error(file, "tensor ", in_quotes(message.name()), " is halved, and is not f32");
  return {.name{message.name()},
          .type = message.is_halved() ? ElementType::bf16 : *type,
          .dims = restore_list(message.dims()),
          .is_training_state = message.is_training_state()};
}

// Checksums show that the bytes are the writer's, not that the writer was right.
void check_progress(const proto::Progress& progress, const std::string& file) {
  if (progress.step() < 0 || progress.epoch() < 0 || progress.position() < 0) {
    throw file_error(file, "its step, epoch or position is negative");
  }
}

}  // namespace

std::string serialize_checkpoint_header(const CheckpointHeader& header) {
  const Metadata& metadata = header.metadata;
  proto::CheckpointHeader message;
  for (const TensorInfo& info : header.tensors) store(info, message.add_tensors());
  store_map(metadata.model, message.mutable_model());
  if (metadata.preprocessing) message.set_preprocessing(metadata.preprocessing->bytes);
  store_map(metadata.training, message.mutable_training());
  store(metadata.progress, message.mutable_progress());
  check_progress(message.progress(), "the checkpoint to save");
  return message.SerializeAsString();
}

CheckpointHeader parse_checkpoint_header(std::string_view bytes, uint32_t format_version,
                                         const std::string& file) {
  proto::CheckpointHeader message;
  if (!message.ParseFromString(bytes)) throw file_error(file, "damaged: its header does not parse");
  check_progress(message.progress(), file);

  CheckpointHeader header;
  for (const proto::Tensor& tensor : message.tensors()) header.tensors.push_back(restore(tensor, file));
  header.metadata.model = restore_map<std::string>(message.model());
  if (message.has_preprocessing()) {
    header.metadata.preprocessing =
        EncodedPreprocessing{.bytes{message.preprocessing()}, .format_version = format_version};
  }
  header.metadata.training = restore_map<std::string>(message.training());
  header.metadata.progress = restore(message.progress());
  return header;
}

}  // namespace graft
