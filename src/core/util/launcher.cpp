#include "core/util/launcher.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace transom::detail {
namespace {

std::optional<int> number_in(const char* name) {
  const char* const given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): never written
  const std::string_view text = given != nullptr ? given : "";
  int number = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), number).ec == std::errc();
  return is_number ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<Launch> find_launch() {
  struct Kind {
    const char* launcher;
    const char* rank;
    const char* ranks;
  };
  // Slurm is last, as the others start their daemons with it.
  constexpr std::array<Kind, 3> kinds{
      {{"Open MPI's launcher", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"MPICH's launcher, or another that speaks PMI", "PMI_RANK", "PMI_SIZE"},
       {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
  for (const Kind& kind : kinds) {
    const auto rank = number_in(kind.rank);
    const auto ranks = number_in(kind.ranks);
    if (rank && ranks) return Launch{kind.launcher, *rank, *ranks};
  }
  if (const auto rank = number_in("PMIX_RANK")) return Launch{"a PMIx launcher", *rank, 1};
  return std::nullopt;
}

}  // namespace transom::detail
