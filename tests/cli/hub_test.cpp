#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <sys/file.h>

#include "tests/cli/mock_hub.h"
#include "tests/support/program.h"
#include "tests/support/small_chat_model.h"
#include "tests/support/tiny_encoders.h"

namespace graft::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* hub_weights = "model.safetensors";

class Hub : public CommandTest {
 protected:
  Hub() {
    write_random_chat_model(folder / "local");
    for (const auto& entry : std::filesystem::directory_iterator(folder / "local")) {
      hub.files[entry.path().filename()] = read_file(entry.path());
    }
    hub.files["pytorch_model.bin"] = "not needed";
  }

  /// Of this process's variables, the program gets only the sanitizer's, so it knows no real hub, cache,
  /// token or proxy.
  std::vector<std::string> words_for(const std::string& command_line) const {
    std::vector<std::string> words{"/usr/bin/env", "-i", "OMP_NUM_THREADS=1", "HOME=" + folder.path(),
                                   "HF_ENDPOINT=" + hub.server.url()};
    if (const char* options = std::getenv("ASAN_OPTIONS")) words.push_back(text("ASAN_OPTIONS=", options));
    for (const auto& [name, value] : variables) words.push_back(text(name, '=', value));
    words.emplace_back(GRAFT_PROGRAM);
    std::istringstream line(command_line);
    for (std::string word; line >> word;) words.push_back(word);
    return words;
  }

  Outcome fetch(const std::string& command_line = "inspect hf://org/model") const {
    const Outcome outcome = Program(folder, words_for(command_line)).wait();
    EXPECT_EQ(outcome.status, 0) << command_line << '\n' << outcome.err;
    return outcome;
  }

  std::string failure(const std::string& model = "hf://org/model") const {
    const Outcome outcome = Program(folder, words_for("inspect " + model)).wait();
    EXPECT_EQ(outcome.status, 1) << outcome.err;
    return outcome.err;
  }

  std::string cached(const std::string& path) const {
    return folder / text(".cache/huggingface/hub/models--org--model/", path);
  }
  std::string in_snapshot(const std::string& file) const {
    return cached(text("snapshots/", hub.commit, '/', file));
  }
  std::string weights_blob() const { return cached("blobs/" + hub.hash_of(hub_weights)); }
  void clear_cache() const { std::filesystem::remove_all(folder / ".cache"); }

  /// Changes the responses that hold the weights.
  void tamper_with_weights(const std::function<void(MockResponse&)>& change) {
    hub.tamper = [change](const MockRequest& request, MockResponse& response) {
      if (request.target == text("/contents/", hub_weights)) change(response);
    };
  }
  void answer_all_with(const MockResponse& answer) {
    hub.tamper = [answer](const MockRequest&, MockResponse& response) { response = answer; };
  }

  void serve_an_encoder(int64_t outputs) {
    write_encoder_export(folder / "encoder", *random_model(tiny_encoder("bert", outputs)));
    hub.files.clear();
    for (const std::string& file : files_needed(list_folder(folder / "encoder"))) {
      hub.files[file] = read_file(folder / ("encoder/" + file));
    }
  }
  /// Leaves the cache as a library would that never asked about the file.
  void forget(const std::string& file) const {
    std::filesystem::remove_all(in_snapshot(file));
    std::filesystem::remove(cached(text(".no_exist/", hub.commit, '/', file)));
  }
  /// As Python's client does when it fetches a snapshot.
  void list_files_in_cache() const {
    JsonMembers files;
    for (const auto& [file, contents] : hub.files) files[file] = "{}";
    std::filesystem::create_directories(cached("trees"));
    std::ofstream(cached(text("trees/", hub.commit, ".json")))
        << json_file_text({{"format_version", "1"}, {"files", json_file_text(files)}});
  }
  void answer_as_a_mirror() {
    hub.tamper = [](const MockRequest&, MockResponse& response) {
      if (response.status == 404) response.headers.clear();
    };
  }

  MockHub hub;
  std::map<std::string, std::string> variables;
};

TEST_F(Hub, FetchesWhatTheModelNeedsIntoTheSharedLayoutOnce) {
  const std::string flags = " --chat --prompt Hi --tokens 5";
  const Outcome first = fetch("generate hf://org/model" + flags);
  EXPECT_EQ(first.out, succeed("generate local" + flags).out);
  EXPECT_THAT(first.err, HasSubstr("Fetching org/model/model.safetensors"));
  EXPECT_EQ(read_file(cached("refs/main")), hub.commit);
  for (const std::string file : {"config.json", "tokenizer.json", hub_weights}) {
    EXPECT_EQ(std::filesystem::read_symlink(in_snapshot(file)), "../../blobs/" + hub.hash_of(file));
    EXPECT_EQ(read_file(in_snapshot(file)), hub.files.at(file));
  }
  EXPECT_FALSE(std::filesystem::exists(in_snapshot("pytorch_model.bin")));
  EXPECT_TRUE(std::filesystem::exists(cached(text(".no_exist/", hub.commit, "/generation_config.json"))));

  hub.server.take_requests();
  EXPECT_EQ(fetch().err, "");
  for (const MockRequest& request : hub.server.take_requests()) {
    EXPECT_EQ(request.method, "HEAD");
    EXPECT_THAT(request.target, HasSubstr("config.json"));
  }
  fetch("inspect hf://org/model@" + hub.commit);
  EXPECT_TRUE(hub.server.take_requests().empty());

  // A new commit fetches only what has changed.
  hub.commit = std::string(40, 'b');
  hub.files["generation_config.json"] = "{}";
  EXPECT_EQ(fetch("inspect hf://org/model@refs/pr/1").err,
            "Fetching org/model/generation_config.json (2 B)\n");
  EXPECT_EQ(read_file(cached("refs/refs/pr/1")), hub.commit);
}

TEST_F(Hub, FetchesShardsAndRefusesNamesThatLeadElsewhere) {
  hub.files["part-1.safetensors"] = hub.files.extract(hub_weights).mapped();
  const std::unique_ptr<Model> model = random_model(small_llama());
  const auto index_with = [&](const std::string& shard) {
    JsonObject shards;
    for (const Tensor& tensor : model->graph().parameters()) {
      shards.emplace_back(tensor.name(), shard);
    }
    hub.files["model.safetensors.index.json"] = text(R"({"weight_map":)", json_text(shards), '}');
    clear_cache();
  };
  index_with("../../../../../../part-1.safetensors");
  EXPECT_THAT(failure(), HasSubstr("a shard must be a .safetensors file beside it"));
  index_with("part-2.safetensors");
  EXPECT_THAT(failure(), HasSubstr("'part-2.safetensors', which is missing"));
  EXPECT_TRUE(hub.storage.take_requests().empty());

  index_with("part-1.safetensors");
  fetch();
  variables["HF_HUB_OFFLINE"] = "1";
  fetch();
  std::filesystem::remove(in_snapshot("part-1.safetensors"));
  EXPECT_THAT(failure(), HasSubstr("has no whole copy"));
}

TEST_F(Hub, RefusesCommitsAndHashesThatCouldNameOtherPlaces) {
  for (const std::string header : {"X-Repo-Commit", "X-Linked-Etag"}) {
    for (const std::string& value : {std::string("../../../../outside"), folder / "outside"}) {
      hub.tamper = [=](const MockRequest&, MockResponse& response) { response.headers[header] = value; };
      EXPECT_THAT(failure(), HasSubstr("gives no valid commit, hash and size"));
    }
  }
  for (const char* name : {"hf://", "hf://../model", "hf://a/b/c", "hf://org--model", "hf://org/model?x"}) {
    EXPECT_THAT(failure(name), HasSubstr("is no model's name"));
  }
  for (const std::string revision : {"", "../x", "/x"}) {
    EXPECT_THAT(failure("hf://org/model@" + revision), HasSubstr("must follow the @"));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / ".cache"));
  EXPECT_FALSE(std::filesystem::exists(folder / "outside"));
}

TEST_F(Hub, FetchesNoWeightsThatItCannotUse) {
  hub.files["config.json"] = R"({"model_type": "t5"})";
  EXPECT_THAT(failure(), HasSubstr("hf://org/model/config.json: model_type is 't5'"));
  EXPECT_TRUE(hub.storage.take_requests().empty());

  clear_cache();
  hub.files["config.json"] = read_file(folder / "local/config.json");
  hub.files.erase(hub_weights);
  EXPECT_THAT(failure(), HasSubstr("a Python pickle"));
}

TEST_F(Hub, TheTokenGoesToTheHubAlone) {
  const auto expect_token = [&](const std::string& authorization) {
    clear_cache();
    fetch();
    for (const MockRequest& request : hub.server.take_requests()) {
      EXPECT_EQ(request.header("Authorization"), authorization);
    }
    const std::vector<MockRequest> elsewhere = hub.storage.take_requests();
    ASSERT_EQ(elsewhere.size(), 1);
    EXPECT_EQ(elsewhere[0].header("Authorization"), "");
  };
  variables["HF_HOME"] = folder.path();
  variables["HF_HUB_CACHE"] = "~/.cache";
  folder.write("token", "hf_in_file\r\n");
  expect_token("Bearer hf_in_file");
  variables["HF_TOKEN"] = "hf_secret";
  expect_token("Bearer hf_secret");
  variables["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "true";
  expect_token("");

  clear_cache();
  variables.erase("HF_HUB_DISABLE_IMPLICIT_TOKEN");
  answer_all_with({.status = 401, .headers = {{"X-Error-Message", "hf_secret"}}, .body = "hf_secret"});
  EXPECT_THAT(failure(), Not(HasSubstr("hf_secret")));
  variables["HF_TOKEN"] = "hf_secret\nHeader: x";
  EXPECT_EQ(failure(), "graft: HF_TOKEN: must hold just the token, which is one word of ASCII\n");
}

TEST_F(Hub, SaysWhatToDoAboutAModelThatItCannotGet) {
  EXPECT_THAT(failure("hf://org/other"), HasSubstr("does not exist, or is private"));
  EXPECT_THAT(failure("hf://org/model@v2"), HasSubstr("no branch, tag or commit v2"));
  answer_all_with({.status = 401, .headers = {{"X-Error-Code", "GatedRepo"}}});
  EXPECT_THAT(failure(), HasSubstr("ask for access on its page on the hub, and set HF_TOKEN"));
  answer_all_with({.status = 302, .headers = {{"Location", "/again"}}});
  EXPECT_THAT(failure(), HasSubstr("too many redirects"));
  answer_all_with({.status = 302, .headers = {{"Location", "file://" + folder / "local/config.json"}}});
  EXPECT_THAT(failure(), HasSubstr("a redirect leads away from https"));
}

TEST_F(Hub, ResumesWithinARunAndInTheNext) {
  tamper_with_weights([](MockResponse& response) { response.breaks_after = 5000; });
  fetch();
  EXPECT_EQ(hub.storage.take_requests().at(2).header("Range"), "bytes=10000-");

  clear_cache();
  tamper_with_weights(
      [](MockResponse& response) { response.breaks_after = response.status == 200 ? 100 : 0; });
  EXPECT_THAT(failure(), HasSubstr("run again to resume"));
  EXPECT_FALSE(std::filesystem::exists(cached("refs/main")));
  hub.tamper = nullptr;
  EXPECT_THAT(fetch().err, HasSubstr("resuming after 100 B"));
  EXPECT_EQ(read_file(weights_blob()), hub.files.at(hub_weights));
}

TEST_F(Hub, StartsAfreshIfTheLeftoverIsWrongOrTheServerIgnoresTheRange) {
  const std::string weights = hub.files.at(hub_weights);
  fetch();
  const auto expect_recovery_from = [&](const std::string& leftover) {
    std::filesystem::remove(weights_blob());
    std::ofstream(weights_blob() + ".incomplete") << leftover;
    fetch();
    EXPECT_EQ(read_file(in_snapshot(hub_weights)), weights);
  };
  expect_recovery_from("wrong");
  expect_recovery_from(weights + "too long");
  tamper_with_weights([&](MockResponse& response) { response = {.body = weights}; });
  expect_recovery_from(weights.substr(0, 100));
}

TEST_F(Hub, KeepsNothingOfTheWrongSizeOrHash) {
  tamper_with_weights([](MockResponse& response) { response.body.back() ^= 1; });
  EXPECT_THAT(failure(), HasSubstr("model.safetensors does not have the hash"));
  tamper_with_weights([](MockResponse& response) { response.body += 'x'; });
  EXPECT_THAT(failure(), HasSubstr("model.safetensors is longer than"));
  EXPECT_FALSE(std::filesystem::exists(weights_blob()));

  clear_cache();
  hub.tamper = [](const MockRequest& request, MockResponse& response) {
    if (request.target == "/contents/config.json") response.body.back() ^= 1;
  };
  EXPECT_THAT(failure(), HasSubstr("config.json does not have the hash"));
}

TEST_F(Hub, TheCacheServesOfflineAndWhenTheHubFails) {
  variables["HF_HUB_OFFLINE"] = "1";
  EXPECT_THAT(failure(), HasSubstr("HF_HUB_OFFLINE"));
  EXPECT_TRUE(hub.server.take_requests().empty());
  variables.clear();
  const std::string listing = fetch().out;

  // The hub fails halfway through a new commit.
  hub.commit = std::string(40, 'b');
  hub.files.at(hub_weights).back() ^= 1;
  tamper_with_weights([](MockResponse& response) { response = {.status = 503}; });
  const Outcome outcome = fetch();
  EXPECT_EQ(outcome.out, listing);
  EXPECT_THAT(outcome.err, HasSubstr("Using the copy in the cache"));

  // It does not speak TLS, so no connection comes about.
  variables["HF_ENDPOINT"] = "https" + hub.server.url().substr(4);
  variables["HF_HUB_ETAG_TIMEOUT"] = "1";
  EXPECT_EQ(fetch().out, listing);
}

TEST_F(Hub, ARunResumesWithoutTheHub) {
  folder.write("text.txt", std::string(400, 'x'));
  const std::string train = "train --init hf://org/model --data text.txt --context 8 --steps 2 --out run";
  fetch(train);
  hub.server.take_requests();
  EXPECT_THAT(fetch(train + " --resume").err, HasSubstr("has already finished"));
  EXPECT_TRUE(hub.server.take_requests().empty());
}

TEST_F(Hub, FetchesAnAdapter) {
  folder.write("text.txt", std::string(400, 'x'));
  succeed("train --init local --lora 2 --data text.txt --context 8 --steps 2 --lr 0.5 --out run");
  succeed("export run/last.ckpt --adapter --to peft/");
  hub.files.clear();
  for (const std::string file : {"adapter_config.json", "adapter_model.safetensors"}) {
    hub.files[file] = read_file(folder / "peft/" + file);
  }
  const std::string flags = " --prompt Hi --tokens 5 --temperature 0";
  EXPECT_THAT(fetch("generate local --adapter hf://org/model" + flags).err, Not(HasSubstr("not used")));
  clear_cache();
  hub.files["tokenizer_config.json"] = "{}";
  const Outcome adapted = fetch("generate local --adapter hf://org/model" + flags);
  EXPECT_THAT(adapted.err, HasSubstr("the tokenizer and chat template in hf://org/model are not used"));
  EXPECT_EQ(adapted.out, succeed("generate run/last.ckpt" + flags).out);
  EXPECT_THAT(failure(), HasSubstr("has no config.json"));
}

TEST_F(Hub, TokenizingFetchesNoWeightsAndTakesAnyFamily) {
  hub.files["config.json"] = R"({"model_type": "t5"})";
  folder.write("text.txt", "xy");
  EXPECT_THAT(fetch("tokenize hf://org/model --data text.txt").out, HasSubstr("120"));
  EXPECT_TRUE(hub.storage.take_requests().empty());
}

TEST_F(Hub, ATokenizerThatWasFetchedInPartIsNoWholeCopy) {
  hub.files["tokenizer_config.json"] = "{}";
  folder.write("text.txt", "x");
  const std::string command_line = text("tokenize hf://org/model@", hub.commit, " --data text.txt");
  hub.tamper = [](const MockRequest& request, MockResponse& response) {
    if (request.method == "GET" && request.target.ends_with("tokenizer_config.json"))
      response = {.status = 403};
  };
  EXPECT_EQ(Program(folder, words_for(command_line)).wait().status, 1);
  variables["HF_HUB_OFFLINE"] = "1";
  EXPECT_THAT(Program(folder, words_for(command_line)).wait().err, HasSubstr("has no whole copy"));
}

TEST_F(Hub, FetchesTheModulesOfAnEmbedderAndAWordListOnlyIfThereIsNoTokenizer) {
  write_encoder_export(folder / "embedder", *random_model(tiny_encoder("bert", 0, {{"dense", "4:tanh"}})));
  hub.files = {{"vocab.txt", "[UNK]\n[CLS]\n[SEP]\nxy\n"}, {"onnx/config.json", "{}"}};
  for (const std::string& file : files_needed(list_folder(folder / "embedder"))) {
    hub.files[file] = read_file(folder / ("embedder/" + file));
  }
  fetch();
  for (const auto& [file, contents] : hub.files) {
    const bool is_needed = file != "vocab.txt" && file != "onnx/config.json";
    EXPECT_EQ(std::filesystem::exists(in_snapshot(file)), is_needed) << file;
  }
  EXPECT_TRUE(std::filesystem::exists(in_snapshot("2_Dense/model.safetensors")));

  clear_cache();
  hub.files.erase("tokenizer.json");
  folder.write("text.txt", "xy");
  EXPECT_THAT(fetch("tokenize hf://org/model --data text.txt").out, HasSubstr("3"));
}

TEST_F(Hub, ACacheThatMayLackAFileThatChangesResultsIsNoWholeCopy) {
  const auto expect_refused_without = [&](const std::string& file) {
    fetch();
    forget(file);
    variables["HF_HUB_OFFLINE"] = "1";
    EXPECT_THAT(failure(), HasSubstr(text("it lacks ", file, ", which changes the results")));
    variables.clear();
  };
  expect_refused_without("generation_config.json");

  clear_cache();
  serve_an_encoder(0);
  for (const char* file : {"modules.json", "sentence_bert_config.json", "tokenizer_config.json"})
    expect_refused_without(file);
  answer_all_with({.status = 403});
  EXPECT_THAT(failure(), HasSubstr("The cache has no whole copy; it lacks tokenizer_config.json"));

  hub.tamper = nullptr;
  clear_cache();
  hub.files = {{"config.json", R"({"model_type": "resnet"})"}, {hub_weights, hub.files.at(hub_weights)}};
  Program(folder, words_for("inspect hf://org/model")).wait();  // It fetches, though the weights do not fit.
  forget("preprocessor_config.json");
  variables["HF_HUB_OFFLINE"] = "1";
  EXPECT_THAT(failure(), HasSubstr("it lacks preprocessor_config.json"));
}

TEST_F(Hub, AClassifierThatTransformersFetchedServesOffline) {
  serve_an_encoder(2);
  const std::string listing = fetch().out;
  for (const char* file : {"modules.json", "preprocessor_config.json", "generation_config.json"})
    forget(file);
  variables["HF_HUB_OFFLINE"] = "1";
  EXPECT_EQ(fetch().out, listing);
}

TEST_F(Hub, AMirrorsNotFoundHoldsOfflineButIsAskedAgain) {
  answer_as_a_mirror();
  fetch();
  variables["HF_HUB_OFFLINE"] = "1";
  fetch();
  variables.clear();
  hub.files["generation_config.json"] = "{}";
  EXPECT_THAT(fetch().err, HasSubstr("Fetching org/model/generation_config.json"));
}

TEST_F(Hub, TheCachesListOfFilesSaysWhatAModelHas) {
  fetch();
  forget("generation_config.json");
  list_files_in_cache();
  variables["HF_HUB_OFFLINE"] = "1";
  fetch();

  hub.files["added_tokens.json"] = "{}";
  list_files_in_cache();
  forget("added_tokens.json");
  EXPECT_THAT(failure(), HasSubstr("it lacks added_tokens.json"));
  variables.clear();
  hub.files.erase("added_tokens.json");
  answer_as_a_mirror();
  EXPECT_THAT(failure(), HasSubstr("does not serve added_tokens.json, though the model has it"));
}

TEST_F(Hub, GoesThroughAProxy) {
  variables["HF_ENDPOINT"] = hub.storage.url();  // By itself, it knows no model.
  variables["HTTP_PROXY"] = hub.server.url();
  fetch();
  EXPECT_TRUE(hub.storage.take_requests().empty());
}

TEST_F(Hub, TwoProcessesFetchAFileOnce) {
  const std::string locks = folder / ".cache/huggingface/hub/.locks/models--org--model/";
  std::filesystem::create_directories(locks);
  const Descriptor lock(
      ::open(text(locks, hub.hash_of(hub_weights), ".lock").c_str(), O_CREAT | O_CLOEXEC, 0600));
  ASSERT_EQ(::flock(lock.number(), LOCK_EX), 0);

  Program first(folder, words_for("inspect hf://org/model"));
  Program second(folder, words_for("inspect hf://org/model"));
  for (Program* program : {&first, &second}) {
    program->run_until([&] { return program->errors().ends_with("is fetching model.safetensors\n"); });
  }
  ::flock(lock.number(), LOCK_UN);
  EXPECT_EQ(first.wait().status, 0);
  EXPECT_EQ(second.wait().status, 0);
  EXPECT_EQ(hub.storage.take_requests().size(), 1);
}

}  // namespace
}  // namespace graft::test
