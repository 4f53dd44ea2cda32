#pragma once

#include "common/base/fail.h"
#include "common/os/files.h"

namespace rasterfeed::cli {

/// Takes its name only at finish(), so that a failure leaves an earlier file whole and no part of a new one.
class UnfinishedFile : public OutputFile {
 public:
  explicit UnfinishedFile(const fs::path& path) : OutputFile(temporary_name(path)), path_(path) {}
  UnfinishedFile(const UnfinishedFile&) = delete;
  ~UnfinishedFile() { ::unlink(temporary_name(path_).c_str()); }

  void finish() const {
    if (::rename(temporary_name(path_).c_str(), path_.c_str()) != 0) {
      fail_input("{}: cannot write it ({}); choose another place", path_.string(), errno_text());
    }
  }

 private:
  static std::string temporary_name(const fs::path& path) {
    return fmt::format("{}.{}.unfinished", path.string(), ::getpid());
  }

  fs::path path_;
};

}  // namespace rasterfeed::cli
