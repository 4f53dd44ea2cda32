#include "common/os/thread_pool.h"

#include <atomic>
#include <csignal>
#include <future>
#include <utility>

#include "common/base/fail.h"
#include "common/base/shortage.h"
#include "common/os/cores.h"

namespace rasterfeed {

std::thread background_thread(std::function<void()> body) {
  struct BlockedSignals {
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const blocked;
  try {
    return std::thread([body = std::move(body)] {
      undo_openmp_binding();
      body();
    });
  } catch (const std::system_error& error) {
    fail_system("cannot start a thread ({}); {}", error.code().message(), thread_advice());
  }
}

ThreadPool::ThreadPool(int threads) {
  for (int i = 0; i < threads; ++i) {
    try {
      threads_.push_back(background_thread([this] { work(); }));
    } catch (const Error&) {
      if (threads_.empty()) throw;
      break;  // Fewer threads do the same work.
    }
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::post(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

void ThreadPool::run(const std::function<void()>& task) {
  const auto packaged = std::make_shared<std::packaged_task<void()>>(std::cref(task));
  std::future<void> result = packaged->get_future();
  post([packaged] { (*packaged)(); });
  result.get();
}

void ThreadPool::for_each(std::size_t count, const std::function<void(std::size_t)>& body) {
  // The loop's state is shared, because a thread of the pool may get to its task after this call has returned.
  struct Loop {
    std::atomic<std::size_t> next = 0;
    std::mutex mutex;
    std::condition_variable finished;
    std::size_t done = 0;
    std::size_t failed_at = SIZE_MAX;
    std::exception_ptr failure;
  };
  const auto loop = std::make_shared<Loop>();
  const auto take_part = [loop, count, &body] {
    std::size_t done = 0;
    for (std::size_t i = loop->next++; i < count; i = loop->next++, ++done) {
      try {
        body(i);
      } catch (...) {
        const std::lock_guard lock(loop->mutex);
        if (i > loop->failed_at) continue;
        loop->failed_at = i;
        loop->failure = std::current_exception();
      }
    }
    const std::lock_guard lock(loop->mutex);
    loop->done += done;
    if (loop->done == count) loop->finished.notify_one();
  };
  for (std::size_t i = 0; i < threads_.size() && i + 1 < count; ++i) post(take_part);
  take_part();
  std::unique_lock lock(loop->mutex);
  loop->finished.wait(lock, [&] { return loop->done == count; });
  if (loop->failure) std::rethrow_exception(std::exchange(loop->failure, nullptr));
}

void ThreadPool::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
    if (stopping_) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace rasterfeed
