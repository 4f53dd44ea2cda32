#pragma once

#include <filesystem>
#include <string>

namespace rasterfeed {

/// Whether the path is a URL such as s3://bucket/key. Python's pathlib drops one of the two slashes, so s3:/bucket and
/// gs:/bucket count too.
bool is_url(const std::filesystem::path& path);

/// The URL with both slashes, and with none at its end. Throws if it holds a password, a token or a signature, without
/// showing it. So no URL that this returns is a secret.
std::string checked_url(const std::filesystem::path& url);

/// Such as "s3".
std::string scheme_of(const std::string& url);

}  // namespace rasterfeed
