#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/os/thread_pool.h"
#include "common/store/prepare_request.h"

/// Python processes that work for rasterfeed-prepare. python/rasterfeed/importers/_channel.py is the other end.
namespace rasterfeed {

/// The kinds of message in an answer. One of the first three ends it.
enum class PythonMessage : char { done, refused, failed, scenario, broken, map, progress, warning, changed };

class PythonProcess;

/// Starts a process for each thread that asks at the same time, and replaces one that is killed or stopped.
class PythonPool {
 public:
  using Request = std::vector<std::string>;
  using Take = std::function<void(PythonMessage kind, std::string body)>;

  struct Program {
    std::string module;  ///< Within python/rasterfeed/importers. It has a function `serve`.
    std::string job;     ///< It completes "the Python that ..." in messages.
    std::size_t most_processes;
    Request first_request = {};                    ///< Each process gets it, and all must give the same answer.
    std::optional<std::string> first_answer = {};  ///< That answer, once it is known.
  };

  PythonPool(const PrepareRequest& request, Program program);
  ~PythonPool();

  /// Passes the answer's messages to `take`, and returns the body of the last. A refusal is an input error with only
  /// Python's words, and any other error starts with `subject`. If a process must be replaced, its successor repeats
  /// the answer, and `take` gets only the scenarios that it has not seen.
  std::string ask(const std::string& subject, const Request& request, const Take& take = {});

  /// The answer to the program's first request. It starts a process if that is not yet known.
  std::string first_answer(const std::string& subject);

 private:
  struct Checkout;

  std::unique_ptr<PythonProcess> start(const std::string& subject);

  std::string python_;
  std::chrono::seconds longest_silence_;
  Program program_;
  ThreadPool starter_{1};  ///< The kernel ends a process with the thread that started it, so this one starts them all.
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<PythonProcess>> idle_;  ///< A null entry is a process that has yet to be started.
};

}  // namespace rasterfeed
