#include "common/os/urls.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

/// The part before the path is a bucket's name. A user's name, a password or a port there is refused alike, since a
/// password may hold slashes and so look like a port.
bool names_user(std::string_view rest) {
  return rest.substr(0, rest.find('/')).find_first_of(":@") != std::string_view::npos;
}

/// A question mark is also a wildcard, so only one that is followed by NAME= starts a query.
bool has_query(std::string_view rest) {
  for (std::size_t at = rest.find_first_of("?#"); at != std::string_view::npos; at = rest.find_first_of("?#", at + 1)) {
    const std::size_t end = rest.find_first_of("/=", at);
    if (end != std::string_view::npos && rest[end] == '=') return true;
  }
  return false;
}

}  // namespace

bool is_url(const std::filesystem::path& path) {
  const std::string& text = path.native();
  const auto is_pathlibs = [&text](const char* start) { return text.starts_with(start); };
  if (std::ranges::any_of(std::array{"s3:/", "gs:/", "gcs:/", "http:/", "https:/"}, is_pathlibs)) return true;
  const std::size_t end = text.find("://");
  return end != std::string::npos && end > 0 && text.find('/') > end;
}

std::string checked_url(const std::filesystem::path& url) {
  const std::string& text = url.native();
  const std::string scheme = scheme_of(text);
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '+' || letter == '-';
  };
  if (scheme.empty() || !std::ranges::all_of(scheme, is_plain) || text.compare(scheme.size(), 2, ":/") != 0) {
    fail_input("a URL has no plain scheme at its start; write one such as s3://bucket/folder");
  }
  std::string rest = text.substr(scheme.size() + (text.compare(scheme.size(), 3, "://") == 0 ? 3 : 2));
  if (names_user(rest) || has_query(rest)) {
    fail_input(
        "a URL that starts with {0}:// has a user, a password, a port or a query; write only {0}://bucket/folder, and "
        "put the credentials and the endpoint where fsspec finds them, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL",
        scheme);
  }
  rest = std::filesystem::path(rest).lexically_normal();
  rest.erase(rest.find_last_not_of('/') + 1);
  if (rest.empty() || rest == "." || rest.starts_with("..")) fail_input("{}:// needs a bucket after it", scheme);
  return scheme + "://" + rest;
}

std::string scheme_of(const std::string& url) { return url.substr(0, url.find(':')); }

}  // namespace rasterfeed
