#pragma once

#include <map>

#include "common/os/mailbox.h"
#include "common/os/thread_pool.h"
#include "consumer/dataset/store_watch.h"
#include "consumer/feed/launcher_link.h"
#include "consumer/stats/meter.h"

namespace rasterfeed {

/// Gets batches filled in the background. Any thread may call it.
///
/// A submitted batch takes the next tickets, one for each row. The feed's own thread asks the launcher for them, and
/// hands each filled slot to a drain thread, which moves its samples into their batches. So a row is first
/// *unanswered*, then answered but still *missing*, and then there. A row that cannot be drawn gives its batch an
/// error, and harms no other batch.
///
/// The feed outlives launchers: with each new one it makes new rings, and asks again for the unanswered rows. It also
/// outlives its own failures, such as a lack of descriptors or of shared memory, whose cause may pass. It then lets go
/// of the launcher, forgets every batch that is not whole, and throws to those who wait at that moment. Waiting for a
/// forgotten batch submits it again, which starts afresh. So no batch is lost, and no caller gets an old error.
class Feed {
 public:
  Feed(LinkOptions options, std::unique_ptr<Assembler> assembler, StoreWatch stores);
  ~Feed();

  /// How many batches of this size to have under way.
  std::size_t depth(std::size_t batch_size) const { return assembler_->depth(batch_size, wanted_samples_); }

  void submit(const std::shared_ptr<PendingBatch>& pending);
  void cancel(const std::shared_ptr<PendingBatch>& pending);

  /// Returns when the batch is whole or has an error. If the feed itself fails meanwhile, or `while_waiting` throws,
  /// this throws, and can be called again for the same batch.
  void wait(const std::shared_ptr<PendingBatch>& pending, const std::function<void()>& while_waiting);
  /// The batch must be complete.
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
  struct DrainFailed {
    Error error;
  };
  using Command = std::variant<std::monostate, Submit, Cancel, Release, DrainFailed>;

  // These run on the feed's own thread.
  void run();
  /// Returns when the feed stops, and throws when it fails.
  void keep_linked();
  void on_lost(const LauncherLost& lost);
  /// Returns when the feed stops, or needs a new link because a store was rebuilt or the slots must grow.
  void serve(LauncherLink& link);
  void open_stream(LauncherLink& link);
  /// `link` is null while there is none.
  void obey_commands(LauncherLink* link);
  static void ask(LauncherLink& link, const PendingBatch& pending);
  /// Marks these tickets answered, and says which batches still want them.
  std::vector<Piece> mark_answered(Ticket first, std::size_t count);
  void on_filled(LauncherLink& link, const message::Filled& filled);
  void forget_batches(const Error& failure);

  void arrive(std::span<const Piece> pieces, const std::optional<Error>& error);
  /// The caller holds the mutex.
  bool is_forgotten(const PendingBatch& pending) const {
    return pending.missing != 0 && pending.first < forgotten_end_;
  }

  LinkOptions options_;
  std::unique_ptr<Assembler> assembler_;
  StoreWatch stores_;
  Meter meter_;
  std::atomic<std::size_t> wanted_samples_ = 0;
  std::atomic<bool> stopping_ = false;
  Mailbox<Command> commands_;

  std::map<Ticket, std::shared_ptr<PendingBatch>> unanswered_;
  LinkHistory history_;
  /// Each drain that is posted or running holds a copy, so the count of owners tells when none is left.
  std::shared_ptr<void> drain_token_ = std::make_shared<char>();

  std::mutex mutex_;  ///< Guards the members below, and each batch's `missing`, `dropped` and error.
  std::condition_variable arrived_;
  Ticket next_ticket_ = 0;
  Ticket forgotten_end_ = 0;  ///< Tickets below this were issued before the latest failure.
  std::optional<Error> failure_;

  ThreadPool drains_;
  std::thread thread_;
};

}  // namespace rasterfeed
