#include "tool/bench/driver/json.hpp"

#include "core/copy/kernels/kernels.hpp"
#include "core/util/settings.hpp"
#include "tool/bench/driver/provenance.hpp"

#include <transom/version.hpp>

#include <nlohmann/json.hpp>

namespace transom::bench {
namespace {

using report::Json;

Json addition(const char* list, std::string_view pattern, std::string_view description, Json one) {
  return {{"patterns", {{pattern, description}}}, {list, Json::array({std::move(one)})}};
}

Json to_json(const Samples& samples, Unit unit) {
  if (samples.seconds.empty()) return {{"skipped", samples.skipped}};
  const auto at = [&](double share) { return in_unit(unit, quantile(samples.seconds, share)); };
  return {{"median", at(0.5)},
          {"best", at(0)},
          {"better_quartile", at(0.25)},
          {"worse_quartile", at(0.75)},
          {"worst", at(1)},
          {"turns", samples.seconds.size()},
          {"disturbed", samples.disturbed}};
}

Json begin_case(std::string_view pattern, const std::string& label, std::size_t bytes, Unit unit,
                const GroupInfo& group) {
  return {{"pattern", pattern},           {"case", label},        {"bytes", bytes},
          {"unit", name_of(unit)},        {"ranks", group.ranks}, {"nodes", group.nodes},
          {"route", group.default_name()}};
}

Json to_json(const tool::Node& node) {
  Json ranks = Json::array();
  for (const tool::Node::Rank& rank : node.ranks)
    ranks.push_back({{"rank", rank.number}, {"processors", rank.processors}});
  return {{"host", node.host}, {"ranks", ranks}};
}

}  // namespace

Json begin_document(const Options& options) {
  Json document{{"format", report::format_name},
                {"format_version", report::format_version},
                {"transom", version},
                {"date", current_date()},
                {"command", options.command},
                {"compiler", timed_code.compiler},
                {"optimized", timed_code.is_optimized},
                {"processor", processor_name()},
                {"kernels", detail::kernels().name},
                {"settings", Json::object()},
                {"patterns", Json::object()},
                {"cases", Json::array()}};
  for (const auto& [name, value] : current_settings()) document["settings"][name] = value;
  return document;
}

Json begin_document(const Options& options, const Environment& environment) {
  Json document = begin_document(options);
  document.update({{"mpi", environment.mpi},
                   {"ranks", environment.ranks},
                   {"crowded", environment.oversubscribed},
                   {"checked", detail::read_switch("TRANSOM_CHECK").value_or(false)},
                   {"progress_thread", options.progress_thread}});
  for (const tool::Node& node : environment.nodes) {
    document["hosts"].push_back(node.host);
    document["binding"].push_back(to_json(node));
  }
  if (options.compute) document["compute_us"] = Seconds(*options.compute).count() * 1e6;
  if (const auto& device = environment.device) {
    document["device"] = {{"name", device->name},
                          {"shared", device->is_shared},
                          {"ordering", device->gates ? "gates" : "events"},
                          {"device_pointers", device->device_pointers}};
  }
  return document;
}

Json to_json(const Row& row) {
  constexpr std::array keys{"transom", "one_sided", "two_sided", "floor", "cuda_aware"};
  const Unit unit = row.pattern->unit;
  Json entry = begin_case(row.pattern->name, row.size.label(), row.size.bytes, unit, row.group);
  entry["skew"] = row.size.skew;
  for (const Variant variant : row.variants) {
    Json& cell = entry[keys.at(static_cast<std::size_t>(variant))] = to_json(row.of(variant), unit);
    const auto ratio = speedup(row.of(Variant::transom), row.of(variant));
    if (ratio && variant != Variant::transom) cell["transom_speedup"] = *ratio;
  }
  if (!row.pattern->extra.empty()) {
    const Samples& extra = row.of(Variant::extra);
    Json& cell = entry["rivals"][std::string(row.pattern->extra)] = to_json(extra, unit);
    cell["family"] =
        name_of(row.pattern->is_extra_mpi ? report::Family::two_sided : report::Family::non_mpi);
    if (const auto ratio = speedup(row.of(Variant::transom), extra))
      cell["transom_speedup"] = *ratio;
  }
  if (!row.group.route)
    entry["routes"][std::string(row.group.default_name())] =
        to_json(row.of(Variant::transom), unit);
  for (const Route route : row.group.routes)
    entry["routes"][std::string(to_string(route))] = to_json(row.of(route), unit);
  return addition("cases", row.pattern->name, row.pattern->description, std::move(entry));
}

Json to_json(const StepRow& row) {
  constexpr Unit unit = Unit::microseconds;
  Json step = begin_case(row.pattern->name, row.label.size, row.bytes, unit, row.group);
  if (!row.label.detail.empty()) step["detail"] = row.label.detail;
  for (const VariantResult& entry : row.entries) {
    Json& cell = step["contenders"][entry.name] = to_json(entry.samples, unit);
    cell["family"] = name_of(entry.family);
    if (entry.samples.seconds.empty()) continue;
    cell["p99"] = in_unit(unit, entry.p99);
    cell["overlap"] = entry.overlap;
  }
  return addition("steps", row.pattern->name, row.pattern->description, std::move(step));
}

Json to_json(const Footprint& footprint) {
  if (!footprint.skipped.empty()) return {{"memory", {{"skipped", footprint.skipped}}}};
  return {{"memory",
           {{"idle_bytes", footprint.idle_bytes},
            {"live_buffers", footprint.live_buffers},
            {"windows", footprint.windows},
            {"rounds", footprint.rounds},
            {"resident_growth_bytes", footprint.resident_growth}}}};
}

Json to_json(const LocalPattern& pattern, const LocalCase& local_case) {
  Json one{{"pattern", pattern.name}, {"case", local_case.label}, {"unit", name_of(pattern.unit)}};
  const LocalVariant& own = local_case.entries.front();
  one["transom"] = to_json(own.samples, pattern.unit);
  for (const LocalVariant& baseline : std::span(local_case.entries).subspan(1)) {
    Json& cell = one["rivals"][baseline.name] = to_json(baseline.samples, pattern.unit);
    cell["family"] = name_of(baseline.family);
    cell["transom_speedup"] = speedup(own.samples, baseline.samples).value();
  }
  return addition("local", pattern.name, pattern.description, std::move(one));
}

}  // namespace transom::bench
