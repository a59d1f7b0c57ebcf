/// \file
/// The doctor's results. The members' names are the keys of its JSON.
#pragma once

#include "tool/job/node_map.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace transom::doctor {

struct NumaNode {
  unsigned number = 0;
  std::uint64_t bytes = 0;
};

/// A host's memory and GPUs, as its first rank sees them.
struct Hardware {
  std::uint64_t shm_free_bytes = 0;
  std::uint64_t window_room_bytes = 0;
  std::string window_limit;
  std::vector<NumaNode> numa_nodes;
  std::vector<std::string> gpus;
  std::string why_no_gpu;
};

struct Host {
  tool::Node node;
  Hardware hardware;
};

struct RouteChoice {
  std::string route;
  std::string reason;
};

struct BusyTarget {
  int rank;
  bool put_completes;
  double put_seconds;
  double busy_seconds;
};

struct CheckResult {
  enum class Status : std::uint8_t { verified, unavailable, failed };

  std::string route;
  std::string memory;
  Status result;
  std::string reason{};
};

struct Problem {
  enum class Severity : std::uint8_t { warning, failure };

  Severity severity;
  std::string what;
  std::string remedy;
};

/// The report is complete only on rank 0.
struct DoctorReport {
  std::string mpi;
  std::string thread_level;
  int ranks = 0;
  std::map<std::string, std::string> settings{};
  std::vector<Host> hosts{};
  std::optional<RouteChoice> on_node{};
  std::optional<RouteChoice> between_nodes{};
  std::optional<BusyTarget> busy_target{};
  std::vector<CheckResult> copies{};
  std::vector<Problem> problems{};

  [[nodiscard]] bool is_healthy() const {
    return std::ranges::count(problems, Problem::Severity::failure, &Problem::severity) == 0;
  }
};

/// Adds the problems that the report shows, each with its remedy, and puts failures first.
void diagnose(DoctorReport& report);

/// Makes a failure from one of the library's error messages. The message's last sentence becomes
/// the remedy. If it has only one sentence, `otherwise` does.
[[nodiscard]] Problem failure_from(const std::string& context, std::string_view message,
                                   const std::string& otherwise);

[[nodiscard]] std::string to_text(const DoctorReport& report);
[[nodiscard]] std::string to_json_text(const DoctorReport& report);

}  // namespace transom::doctor
