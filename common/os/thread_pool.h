#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace rasterfeed {

/// A thread that takes no signals: those belong to the host program.
std::thread background_thread(std::function<void()> body);

class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  /// Finishes the running tasks and drops the others.
  ~ThreadPool();

  /// Tasks start in order, and must not throw.
  void post(std::function<void()> task);

  /// Runs `task` on the pool, waits for it, and passes on what it throws.
  void run(const std::function<void()>& task);

  /// Calls `body(0)` to `body(count - 1)` here and on the pool. Rethrows the exception of the lowest index.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& body);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace rasterfeed
