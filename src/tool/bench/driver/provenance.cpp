#include "tool/bench/driver/provenance.hpp"

#include "core/util/settings.hpp"
#include "core/util/text.hpp"

#include <dlfcn.h>
#include <mpi.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <sstream>

namespace transom::bench {
namespace {

using detail::concat;
using detail::trimmed;

bool is_setting(std::string_view name) {
  constexpr std::array steering{"OMPI_MCA_",
                                "PRTE_MCA_",
                                "PMIX_MCA_",
                                "MPIR_CVAR_",
                                "MPIR_PARAM_",
                                "MPICH_",
                                "I_MPI_",
                                "MV2_",
                                "MVP_",
                                "UCX_",
                                "UCC_",
                                "HCOLL_",
                                "FI_",
                                "PSM2_",
                                "PSM3_",
                                "NCCL_",
                                "GASNET_",
                                "LD_PRELOAD",
                                "CUDA_VISIBLE_DEVICES"};
  // Launchers tell a rank its place, addresses and keys by these, which differ in every job.
  constexpr std::array of_one_job{"OMPI_MCA_orte_app_num",
                                  "OMPI_MCA_orte_bound_at_launch",
                                  "OMPI_MCA_orte_ess_",
                                  "OMPI_MCA_orte_hnp_uri",
                                  "OMPI_MCA_orte_jobfam_session_dir",
                                  "OMPI_MCA_orte_launch",
                                  "OMPI_MCA_orte_local_daemon_uri",
                                  "OMPI_MCA_orte_node_regex",
                                  "OMPI_MCA_orte_num_nodes",
                                  "OMPI_MCA_orte_parent_uri",
                                  "OMPI_MCA_orte_precondition_transports",
                                  "OMPI_MCA_orte_tmpdir_base",
                                  "OMPI_MCA_orte_top_session_dir",
                                  "OMPI_MCA_ess",
                                  "OMPI_MCA_pmix",
                                  "OMPI_MCA_initial_wdir",
                                  "OMPI_MCA_num_procs",
                                  "OMPI_MCA_cpu_type",
                                  "OMPI_MCA_PREFIXES",
                                  "OMPI_MCA_shmem_RUNTIME_QUERY_hint",
                                  "PMIX_MCA_mca_base_component_show_load_errors",
                                  "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
                                  "I_MPI_HYDRA_UUID",
                                  "I_MPI_INFO_"};
  const auto begins_name = [name](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::count(detail::setting_names, name) > 0 ||
         (std::ranges::any_of(steering, begins_name) &&
          std::ranges::none_of(of_one_job, begins_name));
}

/// MPI_T could tell this too, but starting it loads every component, which may change the figures.
std::string open_mpi_parameter_files() {
  if (int is_started = 0; MPI_Initialized(&is_started), is_started == 0) return {};
  const auto find = reinterpret_cast<int (*)(const char*, int*)>(
      dlsym(RTLD_DEFAULT, "mca_base_var_find_by_name"));
  const auto get = reinterpret_cast<int (*)(int, const void*, void*, void*)>(
      dlsym(RTLD_DEFAULT, "mca_base_var_get_value"));
  int index = 0;
  const char* const* files = nullptr;
  const bool is_found = find != nullptr && get != nullptr &&
                        find("mca_base_param_files", &index) == 0 &&
                        get(index, &files, nullptr, nullptr) == 0 && *files != nullptr;
  return is_found ? *files : "";
}

std::string parameters_in(const std::string& path) {
  std::ifstream file(path);
  std::string parameters;
  for (std::string line; std::getline(file, line);) {
    const std::string_view setting = trimmed(std::string_view(line).substr(0, line.find('#')));
    if (!setting.empty()) parameters += concat(parameters.empty() ? "" : "; ", setting);
  }
  return parameters;
}

}  // namespace

std::string current_date() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return text.data();
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  std::string model;
  for (std::string line; model.empty() && std::getline(file, line);) {
    // Arm has no name there, but a number.
    if (line.starts_with("model name")) model = trimmed(line.substr(line.find(':') + 1));
    if (line.starts_with("CPU part")) model = concat("part", line.substr(line.find(':') + 1));
  }
  utsname system{};
  uname(&system);
  return concat(model, model.empty() ? "" : ", ", system.machine);
}

std::string command_line(std::span<char* const> arguments) {
  std::string line;
  for (const std::string_view word : arguments) {
    const bool is_plain = !word.empty() && word.find_first_of(" \t\n!\"#$&'()*;<>?[\\]`{|}~") ==
                                               std::string_view::npos;
    line += concat(line.empty() ? "" : " ", is_plain ? "" : "'");
    for (const char c : word) line += c == '\'' ? std::string("'\\''") : std::string(1, c);
    line += is_plain ? "" : "'";
  }
  return line;
}

report::Facts current_settings() {
  report::Facts settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string name(text.substr(0, text.find('=')));
    if (!is_setting(name)) continue;
    if (const auto value = detail::read_text(name.c_str())) settings.emplace_back(name, *value);
  }
  std::ranges::sort(settings, {}, [](const auto& setting) {
    return std::pair(!setting.first.starts_with("TRANSOM_"), setting.first);
  });
  std::string list = open_mpi_parameter_files();
  std::ranges::replace(list, ':', ',');
  std::istringstream files(list);
  for (std::string path; std::getline(files, path, ',');) {
    if (std::string parameters = parameters_in(path); !parameters.empty())
      settings.emplace_back(path, std::move(parameters));
  }
  return settings;
}

}  // namespace transom::bench
