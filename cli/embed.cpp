#include <filesystem>
#include <system_error>

#include "cli/commands.h"
#include "cli/console.h"
#include "framework/io/file_error.h"
#include "models/train/embedder.h"
#include "models/train/precision_notes.h"

namespace graft::cli {

void embed(const ApplyArguments& arguments) {
  std::error_code absent;
  if (std::filesystem::equivalent(arguments.to, arguments.data.source, absent)) {
    throw file_error(arguments.to, "holds the data, which the embeddings would replace; name another --to");
  }
  Embedder embedder(arguments.model, arguments.graph, arguments.adapter, arguments.data.image_size);
  const Data data = embedder.open(arguments.data);
  say_notes(data);
  say_notes(notes_on_precision(embedder.model(), work_on(embedder.model(), *data.all)));

  const int64_t samples = data.all->size();
  const auto tell = [&](int64_t done) { say_progress("Embedding", done, samples); };
  tell(0);
  embedder.save(data, arguments.to, {.batch = arguments.batch, .on_progress = tell});

  say(text("Wrote ", arguments.to, ", of the shape [", samples, ", ", embedder.width(), ']'));
  if (!data.files.empty()) say(text("The file of each row is in ", files_list_of(arguments.to)));
}

}  // namespace graft::cli
