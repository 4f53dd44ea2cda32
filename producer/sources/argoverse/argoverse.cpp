#include "producer/sources/argoverse/argoverse.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "producer/sources/argoverse/python_importer.h"

namespace rasterfeed {
namespace {

class ArgoverseReader : public ScenarioReader {
 public:
  ArgoverseReader(const ArgoverseSplit& split, std::string python) : split_(split), python_(std::move(python)) {}

  std::size_t size() const override { return split_.names.size(); }
  fs::path path_of(std::size_t number) const override { return split_.folder / split_.names[number]; }

  Scenario read(std::size_t number) const override {
    Loan loan(*this);
    if (!loan.importer) loan.importer = std::make_unique<PythonImporter>(python_);
    try {
      return loan.importer->read(path_of(number));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::input) loan.importer.reset();
      throw;
    }
  }

 private:
  /// A place in the pool, and its process if one was started.
  struct Loan {
    explicit Loan(const ArgoverseReader& reader) : owner(reader) {
      std::unique_lock lock(owner.mutex_);
      owner.returned_.wait(lock, [this] { return !owner.idle_.empty(); });
      importer = std::move(owner.idle_.back());
      owner.idle_.pop_back();
    }
    ~Loan() {
      const std::lock_guard lock(owner.mutex_);
      owner.idle_.push_back(std::move(importer));
      owner.returned_.notify_one();
    }

    const ArgoverseReader& owner;
    std::unique_ptr<PythonImporter> importer;
  };

  static constexpr std::size_t most_processes = 32;  // Each takes about 100 MB.

  const ArgoverseSplit& split_;
  std::string python_;
  mutable std::mutex mutex_;
  mutable std::condition_variable returned_;
  mutable std::vector<std::unique_ptr<PythonImporter>> idle_{most_processes};
};

}  // namespace

bool is_scenario_table_name(const std::string& name) {
  return name.starts_with("scenario_") && name.ends_with(".parquet");
}

bool is_scenario_folder(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored),
                             [](const auto& entry) { return is_scenario_table_name(entry.path().filename()); });
}

ArgoverseSplit::ArgoverseSplit(const fs::path& source) : folder(source) {
  bool is_one_scenario = false;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(source)) {
    std::string name = entry.path().filename();
    is_one_scenario |= is_scenario_table_name(name);
    // A link counts even if it leads nowhere, so that it is reported.
    const bool is_folder = entry.is_symlink(ignored) ? !entry.is_regular_file(ignored) : entry.is_directory(ignored);
    if (is_folder && !name.starts_with('.') && name != "lost+found") names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  if (is_one_scenario || names.empty()) {
    folder = source.parent_path();
    names = {source.filename()};
  }
}

std::uint64_t ArgoverseSplit::stamp() const {
  constexpr std::size_t most_visits = 2000;
  const std::size_t step = (names.size() + most_visits - 1) / most_visits;
  std::uint64_t stamp = 0;
  std::error_code ignored;
  for (std::size_t i = 0; i < names.size(); ++i) {
    stamp += hash_bytes(names[i].data(), names[i].size());
    if (i % step != 0) continue;
    for (const auto& entry : fs::directory_iterator(folder / names[i], ignored)) {
      const std::string name = entry.path().filename();
      if (is_scenario_table_name(name) || name.starts_with("log_map_archive_")) {
        stamp += stamp_of_file(entry.path(), names[i] + '/' + name);
      }
    }
  }
  return stamp;
}

std::unique_ptr<ScenarioReader> open_argoverse(const ArgoverseSplit& split, const std::string& python) {
  return std::make_unique<ArgoverseReader>(split, python);
}

}  // namespace rasterfeed
