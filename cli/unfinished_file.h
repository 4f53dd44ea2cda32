#pragma once

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <string>

#include "common/base/fail.h"
#include "common/os/files.h"

namespace rasterfeed::cli {

/// An output file that gets its final name only in finish(), so a failure leaves any earlier file intact. It replaces
/// only a file of the same format, so that a typo in --out cannot destroy a config or data.
class UnfinishedFile : public OutputFile {
 public:
  explicit UnfinishedFile(const fs::path& path) : OutputFile(temporary_name(path)), path_(path) {}
  UnfinishedFile(const UnfinishedFile&) = delete;
  ~UnfinishedFile() { ::unlink(temporary_name(path_).c_str()); }

  void overwrite_start(std::string_view bytes) const {
    std::fstream file(temporary_name(path_), std::ios::binary | std::ios::in | std::ios::out);
    if (!file.write(bytes.data(), std::ssize(bytes)).flush())
      fail_system("{}: cannot write it ({}); free space or write elsewhere", path_.string(), errno_text());
  }

  void finish() const {
    if (const std::string old = signature_of(path_); !old.empty() && old != signature_of(temporary_name(path_))) {
      fail_input("{}: a file of another kind has this name; choose another name, or delete that file", path_.string());
    }
    if (::rename(temporary_name(path_).c_str(), path_.c_str()) != 0) {
      fail_input("{}: cannot write it ({}); choose another place", path_.string(), errno_text());
    }
  }

 private:
  /// The first bytes, which tell the format. Empty unless there is a regular file that holds something.
  static std::string signature_of(const fs::path& path) {
    if (!is_file(path)) return "";
    std::string start(4, '\0');
    start.resize(std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
    return start;
  }

  static std::string temporary_name(const fs::path& path) {
    return fmt::format("{}.{}.unfinished", path.string(), ::getpid());
  }

  fs::path path_;
};

}  // namespace rasterfeed::cli
