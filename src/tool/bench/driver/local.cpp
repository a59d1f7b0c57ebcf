#include "core/kernels/kernels.hpp"
#include "core/text.hpp"
#include "tool/bench/driver/json.hpp"
#include "tool/bench/local/local_case.hpp"
#include "tool/report/text.hpp"

#include <transom/error.hpp>
#include <transom/version.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace transom::bench {
namespace {

constexpr int label_width = 26;
constexpr int value_width = 10;
constexpr int rival_width = 8;

std::vector<LocalPattern> chosen_patterns(const Options& options) {
  std::vector<LocalPattern> patterns{pool_pattern(), transpose_pattern(), box_pattern()};
  for (const std::string& name : options.patterns) {
    if (std::ranges::count(patterns, name, &LocalPattern::name) > 0) continue;
    throw InvalidArgument(detail::concat("there is no local pattern \"", name,
                                         "\". Choose from: pool, transpose, box"));
  }
  std::erase_if(patterns, [&](const LocalPattern& pattern) {
    return !options.patterns.empty() && std::ranges::count(options.patterns, pattern.name) == 0;
  });
  return patterns;
}

void hold(Contest& contest, int rounds) {
  contest.entries = contest.set_up();
  const std::size_t count = contest.entries.size();
  for (const Entry& entry : contest.entries) entry.take_turn();  // to warm up
  for (std::size_t turn = 0; turn < count * static_cast<std::size_t>(rounds); ++turn) {
    Entry& entry = contest.entries[(turn + turn / count) % count];
    entry.score.seconds.push_back(entry.take_turn().count());
  }
  for (Entry& entry : contest.entries) {
    std::ranges::sort(entry.score.seconds);
    entry.take_turn = {};  // and its memory with it
  }
}

void print(const LocalPattern& pattern, const Contest& contest) {
  using report::figure;
  using std::setw;
  const Entry& own = contest.entries.front();
  if (&contest == &pattern.contests.front()) {
    std::cout << '\n'
              << pattern.name << ": " << pattern.description << '\n'
              << setw(label_width) << name_of(pattern.unit);
    for (const Entry& entry : contest.entries)
      std::cout << setw(value_width + (&entry == &own ? 0 : rival_width)) << entry.name;
    std::cout << '\n';
  }
  std::cout << setw(label_width) << contest.label;
  for (const Entry& entry : contest.entries) {
    std::cout << setw(value_width) << figure(in_unit(pattern.unit, entry.score.median()));
    if (&entry != &own)
      std::cout << setw(rival_width) << figure(speedup(own.score, entry.score).value()) + "x";
  }
  std::cout << std::endl;
}

}  // namespace

void run_local(const Options& options) {
  std::vector<LocalPattern> patterns = chosen_patterns(options);
  options.outputs.check();
  std::cout << "Transom " << version << " in one process, " << detail::kernels().name
            << " kernels.\nEach figure is a median of turns taken in rotation. Each ratio is "
               "Transom's speed over the column's.\n";
  for (LocalPattern& pattern : patterns) {
    for (Contest& contest : pattern.contests) {
      hold(contest, options.rounds);
      print(pattern, contest);
    }
  }
  publish(to_json(patterns), options.outputs);
}

}  // namespace transom::bench
