#include "tool/job/terminal.hpp"

#include "core/util/files.hpp"
#include "core/util/launcher.hpp"
#include "core/util/settings.hpp"
#include "core/util/text.hpp"

#include <unistd.h>

#include <filesystem>

namespace transom::tool {

// Open MPI gives a rank a terminal even if the output goes to a file, and MPICH never gives one.
bool prints_to_terminal() {
  namespace fs = std::filesystem;
  if (detail::read_text("TERM").value_or("dumb") == "dumb") return false;
  if (!detail::find_launch()) return isatty(STDOUT_FILENO) != 0;
  std::error_code ignored;
  if (fs::is_regular_file("/dev/stdout", ignored)) return false;
  fs::path process = "/proc/self";
  while (const auto parent = detail::read_number(process / "status", "PPid:")) {
    process = detail::concat("/proc/", *parent);
    const std::string name = fs::read_symlink(process / "exe", ignored).filename();
    if (name.starts_with("mpiexec") || name.starts_with("mpirun") || name == "orterun" ||
        name == "prterun" || name == "prte") {
      const std::string output = fs::read_symlink(process / "fd" / "1", ignored);
      return output.starts_with("/dev/pts/") || output.starts_with("/dev/tty");
    }
  }
  return false;
}

}  // namespace transom::tool
