#include "tool/report/files.hpp"

#include "core/util/files.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>

namespace transom::report {
namespace {

namespace fs = std::filesystem;
using detail::concat;

std::string cannot_write(const std::string& path, int code) {
  return concat("cannot write \"", path, "\": ", detail::system_error_text(code));
}

/// A new file in the folder of the one that it may replace. Unless it does, it is removed. Calls
/// that return false leave the cause in `errno`.
class Replacement {
 public:
  explicit Replacement(const fs::path& target)
      : target_(target),
        path_(target.parent_path() / concat(".transom-", std::random_device()())),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {}

  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  ~Replacement() {
    if (exists()) unlink(path_.c_str());
  }

  [[nodiscard]] bool exists() const { return static_cast<bool>(file_); }

  [[nodiscard]] bool commit(const std::string& text) {
    if (struct stat old{}; stat(target_.c_str(), &old) == 0) {
      // Only root can give a file away, but its owner can keep it in the same group.
      std::ignore = fchown(file_.get(), geteuid() == 0 ? old.st_uid : geteuid(), old.st_gid);
      std::ignore = fchmod(file_.get(), old.st_mode & ALLPERMS);  // some file systems have no modes
    }
    if (!detail::write_fully(file_, 0, std::as_bytes(std::span(text))) || fsync(file_.get()) != 0 ||
        rename(path_.c_str(), target_.c_str()) != 0)
      return false;
    file_ = {};
    return true;
  }

 private:
  fs::path target_;
  fs::path path_;
  detail::Descriptor file_;
};

}  // namespace

std::optional<fs::path> plain_file(const std::string& path) {
  constexpr int most_links = 40;  // as the kernel has it
  std::error_code ignored;
  fs::path file = fs::absolute(path, ignored);
  for (int links = 0; links < most_links; ++links) {
    const fs::path folder = fs::canonical(file.parent_path(), ignored);
    if (folder.empty()) return file;
    if (folder.string().starts_with("/proc/")) break;
    file = folder / file.filename();
    if (!fs::is_symlink(file, ignored)) {
      return fs::exists(file, ignored) && !fs::is_regular_file(file, ignored) ? std::nullopt
                                                                              : std::optional(file);
    }
    file = folder / fs::read_symlink(file, ignored);
  }
  return std::nullopt;
}

void check_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw InvalidArgument(cannot_write(path, EISDIR));
  const auto file = plain_file(path);
  if (access(path.c_str(), W_OK) != 0 && (errno != ENOENT || !file))
    throw InvalidArgument(cannot_write(path, errno));
  if (!file) return;
  const Replacement trial(*file);
  if (trial.exists()) return;
  throw InvalidArgument(
      concat(cannot_write(path, errno), ", for a new file in ", file->parent_path().string()));
}

void write(const std::string& text, const std::string& path) {
  if (const auto file = plain_file(path)) {
    Replacement replacement(*file);
    if (!replacement.exists() || !replacement.commit(text)) throw Error(cannot_write(path, errno));
  } else if (!(std::ofstream(path, std::ios::binary | std::ios::app) << text << std::flush)) {
    throw Error(cannot_write(path, errno));
  }
}

}  // namespace transom::report
