#include "mpi/runtime/installation.hpp"

#include "core/util/launcher.hpp"
#include "core/util/text.hpp"
#include "mpi/runtime/handles.hpp"
#include "mpi/runtime/quirks.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <sstream>

namespace transom::detail {
namespace {

std::string library_version() {
  // MPICH may write 8192 bytes, even if the headers are another MPI's.
  std::array<char, std::max(MPI_MAX_LIBRARY_VERSION_STRING, 8192)> text{};
  int length = 0;
  TRANSOM_MPI(MPI_Get_library_version, text.data(), &length);
  return text.data();
}

}  // namespace

std::string mpi_name() {
  const std::string all = library_version();
  std::istringstream line(all.substr(0, all.find_first_of(",\n")));
  std::string name;
  for (std::string word; line >> word;) {
    if (word.size() > 1 && word[0] == 'v' && word[1] >= '0' && word[1] <= '9') word.erase(0, 1);
    if (word != "Version:") name += concat(name.empty() ? "" : " ", word);
  }
  return name;
}

bool is_mpich_over_ucx() { return library_version().find("ch4:ucx") != std::string::npos; }

void require_own_mpi_family() {
  const std::string running = or_end_job("MPI does not say what it is", mpi_name);
  const auto mentions = [&](const char* name) { return running.find(name) != std::string::npos; };
  const bool is_mpich = mentions("MPICH") || mentions("MVAPICH") || mentions("Intel(R) MPI");
  using quirks::Family;
  const bool for_open_mpi = quirks::family_of_headers == Family::open_mpi;
  const bool for_mpich = quirks::family_of_headers == Family::mpich;
  if (for_open_mpi ? !is_mpich : !for_mpich || !mentions("Open MPI")) return;
  throw InvalidState(concat("this library was compiled with the headers of ",
                            for_open_mpi ? "Open MPI" : "MPICH", ", but the program runs with \"",
                            running, "\". Build Transom and the program with the same MPI"));
}

std::optional<std::string> launcher_mismatch() {
  const auto launch = find_launch();
  if (!launch || launch->ranks < 2) return std::nullopt;
  int size = 0;
  TRANSOM_MPI(MPI_Comm_size, MPI_COMM_WORLD, &size);
  if (size != 1) return std::nullopt;
  return concat(launch->ranks, " processes were started by ", launch->launcher,
                ", but each runs alone as rank 0 of 1. Use the launcher that belongs to \"",
                mpi_name(), "\"");
}

}  // namespace transom::detail
