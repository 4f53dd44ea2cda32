#pragma once

#include <span>

#include "launcher/schedule/scheduler.h"
#include "launcher/supervise/renderer_process.h"

namespace rasterfeed {

/// Keeps a renderer in every seat. Its calls throw when that has become impossible.
class Supervisor {
 public:
  using Announce = std::function<void(const message::Notice&)>;

  Supervisor(LaunchOptions options, std::string folder, Scheduler& scheduler, Announce announce);
  ~Supervisor();

  message::Welcome welcome() const;
  std::string description() const { return describe(seats_); }
  bool all_ready() const;
  RenderersReport report() const;

  /// Gives a stream's rings, or a pool, to every renderer, later ones too. The descriptors must stay open until
  /// close_memory().
  void open_memory(StreamId id, const Message& open, std::vector<int> descriptors);
  void close_memory(StreamId id);

  bool knows(RendererId id) const { return members_.contains(id); }
  void on_message(RendererId id, std::string_view bytes);

  void add_descriptors(std::vector<int>& descriptors) const;
  void on_readable(std::span<const int> readable);

  /// While this holds, call tick() each second. Counting ticks and not time, a suspended job loses no renderer.
  bool is_watching() const;
  void tick();
  /// The launcher was itself stopped, so renderers that it saw stopped were probably suspended with it.
  void resume();

 private:
  struct Member {
    RendererPlan seat;
    RendererProcess process;
    int failures;  ///< Of this seat, since it last finished a job.
    bool ready = false;
    bool deaf = false;
    std::uint32_t threads = 0;
    int silent_ticks = 0;
    int stopped_ticks = 0;
  };

  /// A seat whose renderer could not be started, perhaps only for the moment.
  struct Vacancy {
    RendererPlan seat;
    int failures;
    int ticks = 0;
  };

  bool can_fall_back(const RendererPlan& seat) const;
  void fill_seats();
  void start(const RendererPlan& seat, int failures);
  void refill(Vacancy vacancy);
  void replace(RendererId id, const std::string& verdict, bool blame_samples);
  void give_up(const RendererPlan& seat, ErrorKind kind, const std::string& why);
  void tell_all(const Message& message, const std::vector<int>& descriptors);

  LaunchOptions options_;
  std::string folder_;
  Scheduler& scheduler_;
  Announce announce_;
  std::vector<RendererPlan> seats_;
  std::map<RendererId, Member> members_;
  std::vector<Vacancy> vacancies_;
  std::map<StreamId, std::pair<Message, std::vector<int>>> memories_;
  RendererId newest_ = 0;
  std::uint64_t restarts_ = 0;
  bool ever_ready_ = false;
  std::size_t deaths_since_a_start_ = 0;
};

}  // namespace rasterfeed
