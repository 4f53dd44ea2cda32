#include "producer/sources/scenario/scenario_import.h"

#include <deque>
#include <future>
#include <mutex>

#include "common/base/log.h"
#include "producer/sources/scenario/scenario_writer.h"
#include "producer/sources/scenario/track_selection.h"
#include "producer/sources/store/index_writer.h"

namespace rasterfeed {
namespace {

/// `message` is the end of a message, from the shard's name on.
[[noreturn]] void refuse_broken(const SourceFiles& files, const std::string& message) {
  fail_input("{}{}; download it again, or leave broken scenarios out with skip_broken (--skip-broken)",
             start_of_messages(files), message);
}

/// The lanes that had a boundary reversed, in the parts that this process has built.
class TurnedLanes {
 public:
  void add(std::size_t shard, const std::string& lane) {
    const std::lock_guard lock(mutex_);
    ++count_;
    if (shard < first_.first) first_ = {shard, lane};
  }

  void warn(const SourceFiles& files) const {
    if (count_ == 0) return;
    log::warn("lanes whose boundaries run against each other, so that one was turned round: {}. The first is {}{}{}",
              count_, start_of_messages(files), name_in_messages(files, first_.first), first_.second);
  }

 private:
  std::mutex mutex_;
  std::size_t count_ = 0;
  std::pair<std::size_t, std::string> first_ = {SIZE_MAX, ""};
};

/// What one task has made.
struct Converted final : ScenarioSink {
  Converted(Conversion how, std::optional<std::size_t> record)
      : conversion(how), place(record ? fmt::format("record {}: ", *record) : "") {}

  template <typename Step>
  void attempt(const Step& step) try {
    note_progress();
    step();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
    add_broken(error.what());
  }
  void add(Scenario scenario, std::shared_ptr<const ScenarioMap> shared_map) override {
    attempt([&] { scenarios.emplace_back(std::move(scenario), conversion, std::move(shared_map)); });
  }
  void add_broken(std::string_view message) override { errors.push_back(place + std::string(message)); }

  Conversion conversion;
  std::string place;  ///< Within the shard, for messages.
  std::vector<ScenarioRows> scenarios;
  std::vector<std::string> errors;
};

/// Reads the shards of one part, and writes its files.
class PartImport {
 public:
  PartImport(const PartPass& pass, bool skip_broken, bool shares_maps, TurnedLanes& turned)
      : pass_(pass), skip_broken_(skip_broken), conversion_{pass.details != nullptr, shares_maps}, turned_(turned) {
    if (pass.scenes != nullptr) {
      drawn_.emplace(pass.scenes->columns_of(Scenes::kind), pass.scenes->columns_of(Maps::kind), shares_maps);
      pass.scenes->columns_of(shards_kind).append("skipped_shard", std::vector<std::uint32_t>());
    }
    if (pass.details != nullptr) {
      lossless_.emplace(pass.details->columns_of(Details::kind), pass.details->columns_of(Features::kind));
    }
  }
  PartImport(const PartImport&) = delete;
  ~PartImport() {
    has_ended_ = true;
    for (const Step& step : steps_) {
      if (step.result.valid()) step.result.wait();
    }
  }

  void read_all(const std::function<void(ShardPass&)>& read) {
    for (std::size_t number = pass_.shards.begin; number < pass_.shards.end; ++number) {
      reading_ = std::make_shared<Shard>(*this, number);
      read(*reading_);
      steps_.push_back({reading_, {}});
    }
    take_steps(0);
  }

 private:
  struct Shard final : ShardPass {
    Shard(PartImport& part, std::size_t shard)
        : owner(part), place(shard), file(part.pass_.root / part.pass_.files.shards[shard]) {}

    std::size_t number() const override { return place; }
    const fs::path& path() const override { return file; }
    bool lossless() const override { return owner.conversion_.lossless; }
    void run(std::optional<std::size_t> record, Task task) override { owner.run(record, std::move(task)); }
    void set_hash(const Hash128& whole) override { hash = whole; }

    PartImport& owner;
    std::size_t place;
    fs::path file;
    std::optional<Hash128> hash;
  };
  /// One of a shard's tasks, or without a result the shard's end.
  struct Step {
    std::shared_ptr<Shard> shard;
    std::future<Converted> result;
  };

  void run(std::optional<std::size_t> record, ShardPass::Task task) {
    pass_.stop_if_needless();
    const auto packaged = std::make_shared<std::packaged_task<Converted()>>([this, record, task = std::move(task)] {
      Converted converted(conversion_, record);
      if (!has_ended_) converted.attempt([&] { task(converted); });
      return converted;
    });
    const std::size_t most_tasks = pass_.most_tasks();
    steps_.push_back({reading_, packaged->get_future()});
    ++tasks_;
    most_tasks == 0 ? (*packaged)() : pass_.helpers.post([packaged] { (*packaged)(); });
    take_steps(most_tasks);
  }

  void take_steps(std::size_t tasks_to_leave) {
    while (!steps_.empty() && (tasks_ > tasks_to_leave || !steps_.front().result.valid())) {
      Step& step = steps_.front();
      if (step.result.valid()) {
        take(step.shard->place, step.result.get());
        --tasks_;
      } else {
        pass_.finish_shard(step.shard->place, step.shard->hash);
      }
      steps_.pop_front();
    }
  }

  void take(std::size_t shard, const Converted& converted) {
    if (!skip_broken_ && !converted.errors.empty()) {
      refuse_broken(pass_.files, name_in_messages(pass_.files, shard) + converted.errors[0]);
    }
    for (const ScenarioRows& rows : converted.scenarios) {
      if (drawn_) {
        drawn_->append(rows);
        pass_.scenes->end_scene();
        for (const std::string& lane : rows.map->turned_lanes) turned_.add(shard, converted.place + lane);
      }
      if (lossless_) {
        lossless_->append(rows);
        pass_.details->end_scene();
      }
    }
    if (!drawn_ || converted.errors.empty()) return;
    pass_.scenes->columns_of(Scenes::kind).append_texts("skipped_error", converted.errors);
    pass_.scenes->columns_of(shards_kind)
        .append("skipped_shard", std::vector<std::uint32_t>(converted.errors.size(), shard - pass_.shards.begin));
  }

  const PartPass& pass_;
  bool skip_broken_;
  Conversion conversion_;
  TurnedLanes& turned_;
  std::optional<ScenarioWriter> drawn_;
  std::optional<LosslessWriter> lossless_;
  std::shared_ptr<Shard> reading_;
  std::deque<Step> steps_;
  std::size_t tasks_ = 0;  ///< Among the steps.
  std::atomic<bool> has_ended_ = false;
};

}  // namespace

PrepareReply import_scenarios(const ImportJob& job, const SourceFiles& files, const ReadScenario& read,
                              bool shares_maps) {
  const auto read_shard = [&read](ShardPass& shard) {
    shard.run(std::nullopt, [&](ScenarioSink& sink) { sink.add(read(shard.path(), shard.lossless())); });
  };
  return import_shards(job, files, read_shard, shares_maps);
}

PrepareReply import_shards(const ImportJob& job, SourceFiles files, const std::function<void(ShardPass&)>& read,
                           bool shares_maps) {
  refuse_satellite(job);
  if (job.remote != nullptr) job.remote->attach_to(files);
  TurnedLanes turned;
  const PartedStore store = open_in_parts(job, files, [&](const PartPass& pass) {
    PartImport(pass, job.request.skip_broken != 0, shares_maps, turned).read_all(read);
  });
  turned.warn(files);
  return reply_for(job, files, store);
}

PrepareReply reply_for(const ImportJob& job, const SourceFiles& files, const PartedStore& store) {
  const PrepareRequest& request = job.request;
  const ScenarioColumns columns(ColumnFolder(store.scenes, Scenes::kind));
  if (columns.skipped_error.size() > 0 && request.skip_broken == 0) refuse_broken(files, columns.skipped_error[0]);
  if (columns.skipped_error.size() > 0 && columns.scene_present.size() == 0) {
    fail_input("{}{}; every scenario is broken, so check the path, or download the data again",
               start_of_messages(files), columns.skipped_error[0]);
  }
  warn_of_skipped(columns, start_of_messages(files));
  PrepareReply reply{.scenes = store.scenes,
                     .maps = request.wants_shapes == 0 ? fs::path() : store.scenes,
                     .features = request.needs.features ? store.details : fs::path(),
                     .details = store.details,
                     .paths = {job.source, job.source},
                     .data_id = store.contents.low,
                     .skipped_prefix = start_of_messages(files)};
  if (!store.folder) return reply;
  if (request.wants_selection != 0) reply.selection = open_track_selection(job, *store.folder, store.scenes);
  reply.cache_folders = {store.folder->path()};
  return reply;
}

void refuse_satellite(const ImportJob& job) {
  if (job.request.satellite.empty() || job.request.wants_everything != 0) return;
  fail_input("{}: only Lyft's data has a satellite image; set map_type to py_semantic", job.request.source);
}

void warn_of_skipped(const ScenarioColumns& columns, const std::string& prefix) {
  if (columns.skipped_error.size() == 0) return;
  log::warn("broken scenarios left out: {}; Dataset's `skipped` and `rasterfeed prepare` list them. The first is {}{}",
            columns.skipped_error.size(), prefix, columns.skipped_error[0]);
}

fs::path open_track_selection(const ImportJob& job, const CacheFolder& folder, const fs::path& scenes) {
  const SelectionRule& rule = job.request.rule;
  const std::string name =
      fmt::format("tracks-{}-{}-{}-{}-{}-{}-{}-{}-{}-{}", static_cast<int>(rule.least_role), rule.every_frame,
                  rule.min_frame_history, rule.min_frame_future, rule.min_present_history, rule.min_present_future,
                  rule.chop_frames, rule.prefers_focal, rule.seen_after, rule.whole_future);
  return folder.find_or_build<Selection>(name, [&](ColumnWriter& writer) {
    Scenes opened(scenes);
    opened.folder.set_source(job.source);
    select_tracks(opened, rule, writer);
  });
}

}  // namespace rasterfeed
