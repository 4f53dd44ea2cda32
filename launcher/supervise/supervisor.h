#pragma once

#include <list>
#include <span>

#include "common/ipc/launcher_sockets.h"
#include "launcher/schedule/scheduler.h"
#include "launcher/supervise/renderer_process.h"
#include "launcher/supervise/restart_policy.h"

namespace rasterfeed {

/// Keeps the planned renderers running. Its calls throw when that has become impossible, and never block.
///
/// A renderer is *starting* until it says Hello, and then *ready*, which puts it into the scheduler. When it dies or
/// misbehaves it is *leaving*: it gets no more jobs, and its answers are ignored. It keeps its slots until its process
/// has really ended, since it might still write to them. Only then does the restart policy decide whether another is
/// started, and whether the samples that it held are to blame. A process that SIGKILL does not end is left behind after
/// some seconds. If it used a GPU, that may still write, so the streams that it served get new rings.
///
/// All time-outs count calls of tick() and not the clock, so a suspended training job loses no renderer.
class Supervisor {
 public:
  using Notify = std::function<void(const message::Notice&)>;
  /// Must close the stream, and ask its loader to open another.
  using ReplaceRing = std::function<void(StreamId)>;

  Supervisor(LaunchOptions options, LauncherSockets& sockets, Scheduler& scheduler, Notify notify,
             ReplaceRing replace_ring);
  /// Ends the renderers. It waits a few seconds at most.
  ~Supervisor();

  message::Welcome welcome() const;
  std::string description() const { return describe(plans_); }
  bool all_ready() const;
  RenderersReport report() const;

  /// Gives a stream's rings, or a pool, to every renderer, later ones too. The descriptors must stay open until
  /// close_memory().
  void open_memory(StreamId id, const Message& open, std::vector<int> descriptors);
  void close_memory(StreamId id);

  bool knows(RendererId id) const { return children_.contains(id); }
  void on_message(RendererId id, std::string_view bytes);

  void add_descriptors(std::vector<int>& descriptors) const;
  void on_readable(std::span<const int> readable);
  /// Call it after SIGCHLD.
  void reap();

  /// While this is true, call tick() each second.
  bool needs_ticks() const;
  void tick();
  /// The launcher was itself stopped, so renderers that it saw stopped were probably suspended with it.
  void resume();

 private:
  struct Leaving {
    std::optional<EndCause> cause = std::nullopt;  ///< Empty if the renderer ends by itself. Its exit tells why.
    std::string how = "";
    int ticks = 0;
  };

  struct Child {
    RendererProcess renderer;
    int failures;                ///< As in RestartHistory.
    std::size_t socket_repairs;  ///< LauncherSockets::repairs() when the renderer was started.
    bool ready = false;
    bool superseded = false;  ///< Another kind has taken over, so it will not be replaced.
    std::uint32_t threads = 0;
    std::optional<JobId> oldest_job = std::nullopt;  ///< At the last tick.
    int waited_ticks = 0;                            ///< For that job, or for its Hello.
    int stopped_ticks = 0;
    std::optional<Leaving> leaving = std::nullopt;
  };

  /// A renderer that is to be started. That may fail for a moment, and is then tried again at each tick.
  struct PendingStart {
    RendererPlan plan;
    int failures;
    int tries = 0;
  };

  struct Memory {
    Message open;
    std::vector<int> descriptors;
  };

  bool has_fallback() const { return fallback_options(options_).has_value(); }
  void start_all();
  void start(const RendererPlan& plan, int failures);
  void try_to_start(PendingStart pending);
  void tell_all(const Message& message, const std::vector<int>& descriptors);

  void watch(RendererId id, Child& child);
  void begin_leaving(RendererId id, Leaving leaving);
  void finish_leaving(RendererId id);
  Leaving explain_end(const Child& child) const;
  void remove_from_scheduler(RendererId id, Child& child, const std::optional<std::string>& blame);
  static Error why_hopeless(const Child& child, const std::string& how);
  /// Goes on with the fallback, or throws `why` if there is none.
  void give_up(const Error& why);

  LaunchOptions options_;
  LauncherSockets& sockets_;
  Scheduler& scheduler_;
  Notify notify_;
  ReplaceRing replace_ring_;
  std::vector<RendererPlan> plans_;
  std::map<RendererId, Child> children_;
  std::vector<PendingStart> pending_starts_;
  std::list<Process> stuck_;  ///< Unkillable processes, which are reaped if they ever end.
  std::map<StreamId, Memory> memories_;
  RendererId newest_ = 0;
  std::uint64_t restarts_ = 0;
  bool any_was_ready_ = false;
  std::size_t ends_since_one_was_ready_ = 0;
};

}  // namespace rasterfeed
