#include "c/fixture.hpp"

#include <algorithm>
#include <cstdint>
#include <set>

namespace transom::test::c {
namespace {

template <class Handler>
transom_status exchange_with(transom_mailbox* mailbox, Handler handler) {
  const auto call = [](void* context, int from, const void* items, std::size_t count) {
    const auto* const first = static_cast<const int*>(items);
    return (*static_cast<Handler*>(context))(from, Ints(first, first + count));
  };
  return transom_mailbox_exchange(mailbox, call, &handler);
}

class Mailboxes : public WithHandles {
 protected:
  Mailboxes() { ok(transom_mailbox_create(dma, TRANSOM_INT32, mail.out())); }
  Owned<transom_mailbox> mail;
};

TEST_F(Mailboxes, DeliverInOrderWhatRanksAndHandlersPush) {
  const Ints items = count_from(1, 6);
  const Ints picked{6, 1};
  ok(transom_mailbox_push(mail, next, items.data(), 2));
  ok(transom_mailbox_push(mail, next, nullptr, 0));
  ok(transom_mailbox_push_view(mail, next, own(items).shape({2, 3}).permute({1, 0})));
  ok(transom_mailbox_push_view(mail, next, own(items).select(0, picked, 1)));
  Ints got;
  int echoes = 0;
  ok(exchange_with(mail, [&](int from, const Ints& some) {
    for (const int item : some) {
      EXPECT_EQ(from, item > 0 ? previous : next);
      const int echo = -item;
      if (item > 0) got.push_back(item);
      if (item > 0) ok(transom_mailbox_push(mail, from, &echo, 1));
      if (item < 0) echoes += echo;
    }
    return 0;
  }));
  EXPECT_EQ(got, (Ints{1, 2, 1, 4, 2, 5, 3, 6, 6, 1}));
  EXPECT_EQ(echoes, 31);
}

TEST_F(Mailboxes, TellEveryRankOfAHandlerThatFails) {
  ok(transom_mailbox_push(mail, next, &rank, 1));
  fails(rank == last ? TRANSOM_ERROR_OTHER : TRANSOM_ERROR_PEER,
        exchange_with(mail, [&](int, const Ints&) { return rank == last ? 42 : 0; }), "handler");

  const int item = 100;
  int count = 0;
  ok(transom_mailbox_push(mail, next, &item, 1));
  ok(exchange_with(mail, [&](int, const Ints& some) {
    count += static_cast<int>(std::count(some.begin(), some.end(), item));
    return 0;
  }));
  EXPECT_EQ(count, 1);
}

TEST_F(Mailboxes, RefuseWhatIsNoItem) {
  Owned<transom_mailbox> none;
  const Ints items(2);
  const transom_mail_handler unreached = [](void*, int, const void*, std::size_t) { return 1; };
  needs<0, 2>(transom_mailbox_create, dma, TRANSOM_INT32, none.out());
  needs<0, 2>(transom_mailbox_push, mail, 0, items.data(), 1);
  needs<0, 2>(transom_mailbox_push_view, mail, 0, own(items));
  needs<0, 1>(transom_mailbox_exchange, mail, unreached, nullptr);
  refused_on_last(transom_mailbox_create(dma, rank == last ? 0 : TRANSOM_INT32, none.out()),
                  "type");
  for (const int absent : {-1, size}) {
    refused(transom_mailbox_push(mail, absent, items.data(), 1), "rank");
    refused(transom_mailbox_push_view(mail, absent, own(items)), "rank");
  }
  EXPECT_NE(transom_mailbox_push(mail, 0, items.data(), SIZE_MAX / 4 + 2), TRANSOM_SUCCESS);
  refused(transom_mailbox_push_view(mail, 0, own(items.data(), TRANSOM_FLOAT, 2)), "float");
  refused(transom_mailbox_push_view(mail, 0, own(items).select(0, {2})), "2");
  refused(transom_mailbox_push_view(mail, 0, own(items).with(&transom_view::on_device, 1)),
          "device");
  const auto buffer = allocate({1});
  if (size > 1) refused(transom_mailbox_push_view(mail, 0, on(buffer, next)), "rank");
  ok(transom_mailbox_exchange(mail, unreached, nullptr));
}

class Plans : public WithHandles {
 protected:
  /// A ring of ranks, each with two cells and a ghost on both sides.
  [[nodiscard]] transom_grid ring() const {
    transom_grid grid{};
    grid.dimensions = 1;
    grid.ranks[0] = size;
    grid.periodic[0] = 1;
    grid.interior[0] = 2;
    grid.width[0] = 1;
    return grid;
  }

  Owned<transom_halo> plan(const transom_grid& grid) {
    Owned<transom_halo> halo;
    ok(transom_halo_create(dma, &grid, 1, nullptr, halo.out()));
    return halo;
  }

  static transom_indices listed(const Ints& list, int base = 0) {
    return {list.data(), list.size(), TRANSOM_INT32, base};
  }
};

TEST_F(Plans, ExchangeAndReduceSeveralFields) {
  const transom_grid grid = ring();
  transom_halo_options options{};
  options.cell_bytes = 256;
  Owned<transom_halo> halo;
  ok(transom_halo_create(dma, &grid, 1, &options, halo.out()));
  const int* neighbours = nullptr;
  int count = -1;
  ok(transom_halo_neighbours(halo, &neighbours, &count));
  std::set<int> others{previous, next};
  others.erase(rank);
  EXPECT_EQ(Ints(neighbours, neighbours + count), Ints(others.begin(), others.end()));

  Ints flat{-1, rank, 10 + rank, -1};
  const auto levels = allocate({4, 2}, TRANSOM_DOUBLE);
  std::fill_n(data_of<double>(levels) + 2, 4, rank + 0.5);
  const std::array<transom_view, 2> fields{own(flat), on(levels, rank)};
  ok(transom_halo_exchange(halo, fields.data(), 2));
  EXPECT_EQ(flat, (Ints{10 + previous, rank, 10 + rank, next}));
  EXPECT_EQ(data_of<double>(levels)[1], previous + 0.5);
  EXPECT_EQ(data_of<double>(levels)[6], next + 0.5);

  ok(transom_halo_reduce(halo, TRANSOM_SUM, fields.data(), 2));
  EXPECT_EQ(flat, (Ints{10 + previous, 2 * rank, 20 + 2 * rank, next}));
  EXPECT_EQ(data_of<double>(levels)[2], 2 * rank + 1);

  flat = {99, 1, 2, -99};
  ok(transom_halo_start_reduce(halo, TRANSOM_MAX, own(flat), 1));
  ok(transom_halo_finish(halo));
  ok(transom_halo_start(halo, own(flat), 1));
  ok(transom_halo_finish(halo));
  EXPECT_EQ(flat, (Ints{99, 1, 99, 1}));
}

TEST_F(Plans, FollowEachMemberOfAGrid) {
  for (const int column_major : {0, 1}) {
    for (const int faces_only : {0, 1}) {
      transom_grid grid = ring();
      grid.dimensions = 2;
      grid.ranks[1] = grid.periodic[1] = grid.has_width_above = 1;
      grid.interior[0] = grid.interior[1] = grid.width[1] = grid.width_above[0] = 1;
      grid.column_major = column_major;
      grid.faces_only = faces_only;
      Ints field(6, -1);
      field[column_major != 0 ? 4 : 3] = rank;
      ok(transom_halo_exchange(plan(grid), own(field), 1));
      const int below = faces_only != 0 ? -1 : previous;
      const int above = faces_only != 0 ? -1 : next;
      EXPECT_EQ(field, column_major != 0 ? (Ints{below, rank, above, previous, rank, next})
                                         : (Ints{below, previous, rank, rank, above, next}));
    }
  }
}

TEST_F(Plans, GiveStaggeredFieldsAGridEach) {
  std::array grids{ring(), ring()};
  grids[1].interior[0] = 1;
  grids[0].periodic[0] = grids[1].periodic[0] = 0;
  Owned<transom_halo> halo;
  ok(transom_halo_create(dma, grids.data(), 2, nullptr, halo.out()));
  Ints wide{-1, rank, rank, -1};
  Ints narrow{-1, rank, -1};
  const std::array<transom_view, 2> fields{own(wide), own(narrow)};
  ok(transom_halo_exchange(halo, fields.data(), 2));
  const int above = rank == last ? -1 : next;
  EXPECT_EQ(wide, (Ints{rank - 1, rank, rank, above}));
  EXPECT_EQ(narrow, (Ints{rank - 1, rank, above}));
}

TEST_F(Plans, TakeMeshesAsListsOrRanges) {
  const Ints owned{2 * rank + 1, 2 * rank + 2};
  const Ints ghosts{2 * next + 2};
  const auto exchanged = [&](const transom_mesh& mesh, Ints field) {
    Owned<transom_halo> halo;
    ok(transom_halo_create_mesh(dma, &mesh, nullptr, halo.out()));
    ok(transom_halo_exchange(halo, own(field), 1));
    return field;
  };
  transom_mesh mesh{};
  mesh.owned = listed(owned, 1);
  mesh.ghosts = listed(ghosts);
  EXPECT_EQ(exchanged(mesh, {7, rank, -1}), (Ints{7, rank, next}));
  for (const int base : {0, 1}) {
    const Ints owned_at{3 + base, base};
    const Ints ghosts_at{1 + base};
    mesh.owned_at = listed(owned_at, base);
    mesh.ghosts_at = listed(ghosts_at, base);
    mesh.cells = 5;
    EXPECT_EQ(exchanged(mesh, {rank, -1, -2, 7, -3}), (Ints{rank, next, -2, 7, -3}));
  }

  mesh = {};
  mesh.owned.count = mesh.owned_at.count = 2;
  mesh.ghosts.count = mesh.ghosts_at.count = 1;
  mesh.first_owned = 2L * rank;
  mesh.first_ghost = 2L * previous + 1;
  mesh.first_owned_at = 2;
  mesh.first_ghost_at = 1;
  EXPECT_EQ(exchanged(mesh, {-2, -1, 7, rank}), (Ints{-2, previous, 7, rank}));
}

TEST_F(Plans, FailOnEveryRankIfOneGivesAnImpossibleGridOrMesh) {
  Owned<transom_halo> none;
  const transom_grid good = ring();
  const auto with_grid = [&](auto change) {
    transom_grid grid = good;
    if (rank == last) change(grid);
    return transom_halo_create(dma, &grid, 1, nullptr, none.out());
  };
  needs<0, 1, 4>(transom_halo_create, dma, &good, 1, nullptr, none.out());
  refused(transom_halo_create(dma, &good, 0, nullptr, none.out()), "grid");
  for (const int axes : {-1, 0, 5})
    refused_on_last(with_grid([&](auto& it) { it.dimensions = axes; }), "");
  refused(with_grid([](auto& it) { ++it.ranks[0]; }), "rank");
  refused_on_last(with_grid([](auto& it) { it.reserved[3] = 1; }), "reserved");
  transom_halo_options options{};
  options.reserved[6] = 1;
  refused(transom_halo_create(dma, &good, 1, &options, none.out()), "reserved");

  const Ints owned{rank};
  const Ints stray{77};
  const Ints zero{0};
  const auto with_mesh = [&](auto change) {
    transom_mesh mesh{};
    mesh.owned = listed(owned);
    if (rank == last) change(mesh);
    return transom_halo_create_mesh(dma, &mesh, nullptr, none.out());
  };
  const transom_mesh empty{};
  needs<0, 1, 3>(transom_halo_create_mesh, dma, &empty, nullptr, none.out());
  refused(with_mesh([&](auto& it) { it.ghosts = listed(stray); }), "77");
  refused_on_last(with_mesh([&](auto& it) { it.owned_at = listed(zero, 1); }), "");
  refused_on_last(with_mesh([&](auto& it) { it.owned_at = listed(zero, 2); }), "base");
  refused_on_last(with_mesh([](auto& it) { it.owned.data = nullptr; }), "null");
  refused_on_last(with_mesh([](auto& it) { it.owned.type = TRANSOM_FLOAT; }), "");
  refused_on_last(with_mesh([](auto& it) { it.reserved[0] = 1; }), "reserved");
  EXPECT_EQ(none, nullptr);
}

TEST_F(Plans, StayUsableAfterAFieldIsRefused) {
  const auto halo = plan(ring());
  Ints values{-1, rank, rank, -1};
  const Side field = own(values);
  const int* neighbours = nullptr;
  int count = 0;
  for (const auto call : {transom_halo_exchange, transom_halo_start})
    needs<0, 1>(call, halo, field, 1);
  for (const auto call : {transom_halo_reduce, transom_halo_start_reduce}) {
    needs<0, 2>(call, halo, TRANSOM_SUM, field, 1);
    refused(call(halo, unnamed<transom_op>(7), field, 1), "7");
    refused(call(halo, TRANSOM_SUM, own(values.data(), TRANSOM_INT16, 4), 1), "");
  }
  needs<0>(transom_halo_finish, halo);
  needs<0, 1, 2>(transom_halo_neighbours, halo, &neighbours, &count);
  fails(TRANSOM_ERROR_INVALID_STATE, transom_halo_finish(halo), "start");
  refused(transom_halo_exchange(halo, field, 0), "field");
  const auto buffer = allocate({4});
  const Ints all = count_from(0, 4);
  for (const Side& wrong :
       {field.slice(0, 0, 3), field.with(&transom_view::type, 0), field.select(0, all),
        field.with_axis(0, 4, 0), field.with(&transom_view::on_device, 1),
        on(buffer, rank).with(&transom_view::offset, 4)}) {
    refused(transom_halo_exchange(halo, wrong, 1), "");
  }
  if (size > 1) refused(transom_halo_exchange(halo, on(buffer, next), 1), "rank");
  ok(transom_halo_exchange(halo, field, 1));
  EXPECT_EQ(values, (Ints{previous, rank, rank, next}));
}

TEST_F(Plans, TellANeighbourThatTheyWereDestroyed) {
  if (size != 2) GTEST_SKIP() << "needs two ranks";
  auto halo = plan(ring());
  Ints values(4);
  if (rank == 0) halo.reset();
  if (rank == 1) fails(TRANSOM_ERROR_PEER, transom_halo_exchange(halo, own(values), 1), "rank 0");
}

TEST_F(Plans, RedistributeRowsAsColumns) {
  const transom_box have{{me, 0}, {1, 2 * ranks}};
  const transom_box want{{0, 2 * me}, {ranks, 2}};
  Owned<transom_redistribution> moves;
  needs<0, 2, 3, 4>(transom_redistribution_create, dma, 2, &want, &have, moves.out());
  for (const int axes : {-1, 0, 5}) {
    refused_on_last(
        transom_redistribution_create(dma, rank == last ? axes : 2, &want, &have, moves.out()), "");
  }
  const transom_box nothing{};
  refused(transom_redistribution_create(dma, 2, &want, &nothing, moves.out()), "cell");
  ok(transom_redistribution_create(dma, 2, &want, &have, moves.out()));

  const Ints row = count_from(100 * rank, 2 * ranks);
  Ints got(2 * ranks);
  for (const auto call : {transom_redistribution_run, transom_redistribution_start}) {
    needs<0, 1, 2>(call, moves, own(got), own(row));
    refused(call(moves, own(got).slice(0, 0, 1), own(row)), "");
    refused(call(moves, own(got).with(&transom_view::type, TRANSOM_FLOAT), own(row)), "float");
  }
  needs<0>(transom_redistribution_finish, moves);
  fails(TRANSOM_ERROR_INVALID_STATE, transom_redistribution_finish(moves), "start");

  ok(transom_redistribution_run(moves, own(got), own(row)));
  EXPECT_EQ(got[1], 2 * rank + 1);
  EXPECT_EQ(got[2 * ranks - 2], 100 * last + 2 * rank);
  ok(transom_redistribution_start(moves, own(got).shape({2, ranks}).permute({1, 0}), own(row)));
  ok(transom_redistribution_finish(moves));
  EXPECT_EQ(got[ranks], 2 * rank + 1);
  EXPECT_EQ(got[ranks - 1], 100 * last + 2 * rank);
}

}  // namespace
}  // namespace transom::test::c
