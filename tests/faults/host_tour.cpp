#include "core/numa/binding.hpp"
#include "faults/tour.hpp"

#include <transom/core.hpp>

#include <unistd.h>

namespace transom::test {
namespace {

constexpr std::size_t many = 40'000;

void copy(WindowArea& area, const SharedBuffer<int>& inbox) {
  const int peer = 1 - area.rank();
  const Signal arrived = area.signal();
  const std::vector<int> own = count_from(area.rank(), many);
  const std::array<std::size_t, 4> picks{0, 2, 5, 7};
  std::vector<int> got(many);
  Engine dma(area);

  dma.put_value(inbox.on(peer).slice(0, 1), own[0], arrived);
  dma.put(inbox.on(peer).slice(1, 99), view(own).slice(1, 99)).wait_source();
  dma.put(inbox.on(peer).slice(100, 4000), view(own).slice(100, 4000), arrived);
  dma.wait(arrived, 2);
  require_counting(inbox.span().first(4100), peer);
  dma.fence();
  const Request whole = dma.put(inbox.on(peer), own);
  whole.wait_source();
  while (!whole.test()) dma.progress();
  dma.get(got, inbox.on(peer)).wait();
  require_counting(got, area.rank());

  const auto column = [](auto flat) { return flat.shape(200, 200).box({0, 3}, {200, 2}); };
  dma.put(column(inbox.on(peer)), column(view(own))).wait();
  for (const std::size_t pick : picks) dma.put_value(inbox.on(peer).slice(pick, 1), own[pick]);
  dma.flush();
  dma.get(column(view(got)), column(inbox.on(peer))).wait();
  dma.get(column(view(got)), column(inbox.on(peer)));
  dma.fence();
  Engine(area).put(column(inbox.on(peer)), column(view(own)));
  dma.fence();
  require_counting(got, area.rank());
  require_counting(inbox.span(), peer);
  dma.fence();
}

void count(WindowArea& area) {
  const int peer = 1 - area.rank();
  const auto words = area.allocate<unsigned>(64);
  const std::vector<unsigned> threes(64, 3);
  Engine dma(area);
  dma.accumulate(words.on(peer), threes, Op::sum).wait();
  dma.accumulate(words.on(peer).step(2), view(threes).slice(0, 32), Op::max).wait();
  require(dma.fetch_add(words.on(peer).slice(0, 1), 1) == 3, "a wrong sum");
  require(dma.compare_exchange(words.on(peer).slice(0, 1), 4, 0) == 4, "a wrong count");
  dma.fence();
  const auto longs = area.allocate<std::int64_t>(1);
  dma.fetch_add(longs.on(peer), 1);
  require(dma.compare_exchange(longs.on(peer), 1, 0) == 1, "a wrong count");
  const auto reals = area.allocate<double>(1);
  dma.accumulate_value(reals.on(peer), 0.5, Op::sum);
  dma.accumulate(words.on(peer), threes, Op::bit_or);
  dma.fence();
  require(std::ranges::equal(words.span(), threes), "wrong data");
  require(reals.span()[0] == 0.5, "a wrong sum");
  const auto sum = area.allocate<std::complex<double>>(1);
  const Signal arrived = area.signal();
  dma.accumulate_value(sum.on(peer), {1, 2}, Op::sum, arrived);
  dma.wait(arrived, 1);
  require(sum.span()[0] == std::complex(1.0, 2.0), "a wrong sum");
  MPI_Request none = MPI_REQUEST_NULL;
  dma.wait(none);
}

void exchange(const WindowArea& area) {
  const int rank = area.rank();
  for (const std::size_t rows : {std::size_t{1}, std::size_t{20'000}}) {
    const Grid<2> grid{{1, 2}, {rows, 1}, {0, 1}, {false, true}};
    std::vector<int> u(grid.cells(), rank);
    Halo(Engine(area), grid).exchange(u);
    require(u.front() == 1 - rank && u.back() == 1 - rank, "wrong ghosts");
    Halo unfinished(Engine(area), grid);
    if (rank == 1) unfinished.start(u);
  }
  const std::array owned{rank};
  const std::array ghosts{1 - rank};
  std::vector<int> u(2, rank);
  Halo(Engine(area), Mesh{owned, ghosts}).exchange(u);
  require(u[1] == 1 - rank, "a wrong ghost");
  const std::array unsorted{rank + 2, rank};
  std::vector<int> v(3, 1);
  Halo(Engine(area), Mesh{unsorted, ghosts}).reduce(Op::sum, v);
  require(v[1] == 2, "a wrong sum");

  const auto own = static_cast<std::size_t>(rank);
  Redistribution(Engine(area), Box<1>{{0}, {2}}, Box<1>{{own}, {1}}).run(u, owned);
  require(u[0] == 0 && u[1] == 1, "a wrong redistribution");
}

void scatter(WindowArea& area) {
  const DistributedArray<int> table(area, {64});
  const std::vector<int> all = count_from(0, 64);
  const std::vector<int> ones(64, 1);
  std::vector<int> got(64);
  Engine dma(area);
  if (area.rank() == 0) dma.put(table.select(all), all).wait();
  dma.fence();
  dma.accumulate(table.select(all), ones, Op::sum).wait();
  for (const int index : all) dma.accumulate_value(table.at(index), 1, Op::sum);
  dma.flush(1 - area.rank());
  dma.fence();
  dma.get(got, table.select(all)).wait();
  require_counting(got, 4);

  Mailbox<int> mail(dma);
  for (const std::size_t count : {std::size_t{1}, many}) {
    std::vector<int> items = count_from(area.rank(), count);
    mail.push(1 - area.rank(), items);
    mail.exchange([](int from, std::span<const int> arrived) { require_counting(arrived, from); });
    dma.all_reduce(items, Op::max);
    require_counting(items, 1);
  }
}

}  // namespace

void tour_route(const WindowAreaOptions& options) {
  WindowArea area(MPI_COMM_WORLD, options);
  copy(area, area.allocate<int>(many));
  count(area);
  exchange(area);
  scatter(area);
  static_cast<void>(area.allocate<int>(area.rank() == 0 ? 1'000'000 : 1));
  static_cast<void>(area.heap().allocate<int>(1));
  static std::vector<int> exposed(many);  // the peer's puts may come until the very end
  copy(area, area.expose(exposed));
  area.trim();
  if (options.route) area.close();
}

void tour_local_areas() {
  const std::vector<int> values = count_from(0, 300'000);
  const std::string file = "area." + std::to_string(getpid());
  const bool has_huge_pages = std::filesystem::exists("/sys/kernel/mm/transparent_hugepage");
  HostArea plain({.pages = has_huge_pages ? Pages::transparent_huge : Pages::ordinary});
  static_cast<void>(HostArea().allocate<int>(1));
  HostArea stored({.file = file});
  unlink(file.c_str());
  NumaArea near(Placement::best(Merit::bandwidth));
  PoolArea pool(near);
  LocalEngine local;
  for (Area* area : std::array<Area*, 4>{&plain, &stored, &near, &pool}) {
    auto buffer = area->allocate<int>(values.size(), {.alignment = 1U << 16U});
    local.copy(buffer, values).wait();
    require_counting(buffer.span(), 0);
    if (area == &near) require(near.nodes_of(buffer) == near.nodes(), "misplaced pages");
  }
  const detail::Topology two_nodes("package:1 [numa(memory=64GB)] [numa(memory=16GB)] pu:1");
  require(choose_nodes(two_nodes, Placement::best(Merit::latency), 0) == std::vector{0U},
          "memory without figures was preferred");
  const Replicas replicas(values);
  require_counting(replicas.nearest(), 0);
}

}  // namespace transom::test
