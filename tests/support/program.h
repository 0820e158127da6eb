#pragma once

#include <csignal>
#include <vector>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "framework/io/json.h"
#include "tests/support/files.h"

namespace graft::test {

struct Outcome {
  int status = 0;  ///< The exit status, or minus the signal that killed the program.
  std::string out;
  std::string err;
};

/// The real `graft`, started in a folder. The command line is split at spaces.
class Program {
 public:
  Program(const ScratchFolder& folder, const std::string& command_line, rlim_t largest_file = RLIM_INFINITY)
      : Program(folder, words_of(command_line), largest_file) {}
  /// Another program, such as a launcher. The first word is its path.
  Program(const ScratchFolder& folder, std::vector<std::string> words, rlim_t largest_file = RLIM_INFINITY) {
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    const std::string out = streams_ / "out";
    const std::string err = streams_ / "err";
    const rlimit limit{largest_file, largest_file};
    ::setenv("OMP_NUM_THREADS", "1", 1);

    id_ = ::fork();
    if (id_ < 0) throw std::runtime_error("cannot start graft");
    if (id_ > 0) return;
    ::dup2(::creat(out.c_str(), 0600), STDOUT_FILENO);
    ::dup2(::creat(err.c_str(), 0600), STDERR_FILENO);
    if (largest_file != RLIM_INFINITY) ::setrlimit(RLIMIT_FSIZE, &limit);
    if (::chdir(folder.path().c_str()) == 0) ::execv(arguments[0], arguments.data());
    ::_exit(127);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    if (!has_ended()) stop(SIGKILL);
  }

  bool has_ended() { return has_ended_ = has_ended_ || ::waitpid(id_, &status_, WNOHANG) == id_; }

  /// Returns once the condition holds or the program has ended.
  template <class Condition>
  void run_until(const Condition& condition) {
    while (!condition() && !has_ended()) ::usleep(50);
  }

  void send(int signal) {
    if (!has_ended()) ::kill(id_, signal);
  }

  Outcome stop(int signal) {
    send(signal);
    return wait();
  }

  Outcome wait() {
    if (!has_ended_) ::waitpid(id_, &status_, 0);
    has_ended_ = true;
    return {WIFEXITED(status_) ? WEXITSTATUS(status_) : -WTERMSIG(status_), read_file(streams_ / "out"),
            errors()};
  }

  std::string errors() const { return read_file(streams_ / "err"); }

 private:
  static std::vector<std::string> words_of(const std::string& command_line) {
    std::istringstream line(command_line);
    std::vector<std::string> words{GRAFT_PROGRAM};
    for (std::string word; line >> word;) words.push_back(word);
    return words;
  }

  ScratchFolder streams_;
  pid_t id_ = 0;
  int status_ = 0;
  bool has_ended_ = false;
};

/// A test that runs `graft` in a folder of its own.
class CommandTest : public ::testing::Test {
 protected:
  Outcome succeed(const std::string& command_line) const {
    const Outcome outcome = Program(folder, command_line).wait();
    EXPECT_EQ(outcome.status, 0) << command_line << '\n' << outcome.err;
    return outcome;
  }

  void expect_refusal(const std::string& command_line, const std::string& words, int status = 1) const {
    const Outcome outcome = Program(folder, command_line).wait();
    EXPECT_EQ(outcome.status, status) << command_line;
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(words)) << command_line;
    EXPECT_EQ(outcome.out, "") << command_line;
  }

  Settings summary(const std::string& run) const {
    return read_json_object(read_file(folder / run + "/summary.json"), run);
  }

  const ScratchFolder folder;
};

}  // namespace graft::test
