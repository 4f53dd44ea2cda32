#pragma once

#include <map>

#include "common/os/mailbox.h"
#include "common/os/thread_pool.h"
#include "consumer/dataset/store_watch.h"
#include "consumer/feed/launcher_link.h"
#include "consumer/stats/meter.h"

namespace rasterfeed {

/// Gets batches filled in the background, and outlives launchers. Any thread may call it.
class Feed {
 public:
  Feed(LinkOptions options, std::unique_ptr<Assembler> assembler, StoreWatch stores);
  ~Feed();

  /// How many batches of this size to have under way.
  std::size_t depth(std::size_t batch_size) const { return assembler_->depth(batch_size, wanted_samples_); }

  void submit(const std::shared_ptr<PendingBatch>& pending);
  void cancel(const std::shared_ptr<PendingBatch>& pending);

  /// Returns when the batch is whole or has an error. Throws if the feed itself has failed.
  void wait(const std::shared_ptr<PendingBatch>& pending, const std::function<void()>& while_waiting);
  /// Only for a whole batch.
  Batch finish(PendingBatch& pending);

  std::string stats() { return meter_.stats(); }

 private:
  struct Submit {
    std::shared_ptr<PendingBatch> pending;
  };
  struct Cancel {
    std::shared_ptr<PendingBatch> pending;
  };
  struct Release {
    std::shared_ptr<Rings> rings;
    std::uint32_t slot;
  };
  using Command = std::variant<std::monostate, Submit, Cancel, Release>;

  // These run on the feed's own thread.
  void run();
  /// Returns when the feed stops, or needs a new link because a store was built again.
  void serve(LauncherLink& link);
  void obey(LauncherLink& link, const Command& command);
  static void ask(LauncherLink& link, const PendingBatch& pending);
  std::vector<Piece> claim(Ticket first, std::size_t count);
  void on_filled(LauncherLink& link, const message::Filled& filled);

  void arrive(std::span<const Piece> pieces, const std::optional<Error>& error);
  void fail_for_good(const Error& error);

  LinkOptions options_;
  std::unique_ptr<Assembler> assembler_;
  StoreWatch stores_;
  Meter meter_;
  std::atomic<std::size_t> wanted_samples_ = 0;
  std::atomic<bool> stopping_ = false;
  Mailbox<Command> commands_;

  std::map<Ticket, std::shared_ptr<PendingBatch>> unanswered_;
  Ticket next_ticket_ = 0;
  int fruitless_links_ = 0;
  bool was_linked_ = false;

  std::mutex mutex_;  ///< Guards the failure, and each batch's `missing`, `dropped` and error.
  std::condition_variable arrived_;
  std::optional<Error> failure_;

  ThreadPool drains_;
  std::thread thread_;
};

}  // namespace rasterfeed
