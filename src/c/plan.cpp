#include "c/view.hpp"

struct transom_halo {
  transom::Halo halo;
  std::vector<int> neighbours = halo.neighbours();
  std::vector<transom::HaloField> fields{};  // kept, so that an exchange allocates nothing
};

struct transom_redistribution {
  transom::Redistribution plan;
};

namespace transom::detail::c {
namespace {

GridDescriptor grid_of(const transom_grid& grid) {
  check_reserved(grid, "transom_grid");
  GridDescriptor erased{axis_count(grid.dimensions, 1, TRANSOM_MAX_GRID_DIMENSIONS, "a grid"),
                        {},
                        grid.column_major != 0,
                        grid.faces_only != 0};
  for (std::size_t i = 0; i < erased.dimensions; ++i) {
    erased.axes[i] = {grid.ranks[i], grid.interior[i], grid.width[i],
                      grid.has_width_above != 0 ? grid.width_above[i] : grid.width[i],
                      grid.periodic[i] != 0};
  }
  return erased;
}

GlobalIndices global_indices_of(const transom_indices& indices, std::int64_t first) {
  if (indices.type == 0) return IndexRange(first, indices.count);
  return Access::make<GlobalIndices>(MeshIndices{list_in_place(indices), {0, indices.count}});
}

/// Places in a field count from 0, so any others are copied into `storage`.
GlobalIndices places_of(const char* name, const transom_indices& places, std::int64_t first,
                        std::vector<std::int64_t>& storage) {
  if (places.type == 0 || places.base == 0) {
    const auto shifted =
        static_cast<std::uint64_t>(first) - static_cast<std::uint64_t>(places.base);
    return global_indices_of(places, places.count != 0 ? as_given(shifted) : 0);
  }
  return storage = from_zero(name, places, PTRDIFF_MAX);
}

template <class Layout>
transom_halo* make_halo(const transom_engine& engine, const Layout& layout,
                        const transom_halo_options* given_options, ArgumentChecks& checks) {
  const auto options = options_or_defaults(given_options, "transom_halo_options");
  HaloOptions converted;
  if (options.cell_bytes != 0) converted.cell_bytes = options.cell_bytes;
  checks.passed();
  return new transom_halo{engine.host ? Halo(*engine.host, layout, converted)
                                      : engine.stream->halo(layout, converted)};
}

std::span<const HaloField> fields_of(transom_halo* halo, const transom_view* fields,
                                     std::size_t count) {
  std::vector<HaloField>& all = halo->fields;
  all.clear();
  for (const transom_view& field : given(fields, count, "the fields"))
    all.push_back(Access::make<HaloField>(field_of("a halo", field)));
  return all;
}

Box<max_grid_axes> widened(const transom_box& box, std::size_t dimensions) {
  Box<max_grid_axes> wide{{}, {1, 1, 1, 1}};
  std::copy_n(box.start, dimensions, wide.start.end() - dimensions);
  std::copy_n(box.extent, dimensions, wide.extent.end() - dimensions);
  return wide;
}

void redistribute(decltype(Untyped::run)& how, transom_redistribution* plan, const transom_view* to,
                  const transom_view* from) {
  constexpr const char* call = "a redistribution";
  require_same_type(call, given(to, "the destination").type, given(from, "the source").type);
  how(given(plan, call).plan, field_of(call, *to), field_of(call, *from));
}

}  // namespace
}  // namespace transom::detail::c

using namespace transom::detail;
using namespace transom::detail::c;

transom_status transom_halo_create(const transom_engine* engine, const transom_grid* grids,
                                   size_t count, const transom_halo_options* options,
                                   transom_halo** halo) {
  return guarded([&] {
    ArgumentChecks checks(*given(engine, "an engine").area);
    transom_halo*& made = result(halo);
    std::vector<GridDescriptor> all;
    for (const transom_grid& grid : given(grids, count, "the grids")) all.push_back(grid_of(grid));
    made = make_halo(*engine, Access::make<transom::Grids>(std::move(all)), options, checks);
  });
}

transom_status transom_halo_create_mesh(const transom_engine* engine, const transom_mesh* mesh,
                                        const transom_halo_options* options, transom_halo** halo) {
  return guarded([&] {
    ArgumentChecks checks(*given(engine, "an engine").area);
    transom_halo*& made = result(halo);
    check_reserved(given(mesh, "a mesh"), "transom_mesh");
    std::vector<std::int64_t> owned_at;
    std::vector<std::int64_t> ghosts_at;
    const transom::Mesh converted{
        global_indices_of(mesh->owned, mesh->first_owned),
        global_indices_of(mesh->ghosts, mesh->first_ghost),
        places_of("owned_at", mesh->owned_at, mesh->first_owned_at, owned_at),
        places_of("ghosts_at", mesh->ghosts_at, mesh->first_ghost_at, ghosts_at),
        mesh->cells != 0 ? std::optional(mesh->cells) : std::nullopt};
    made = make_halo(*engine, converted, options, checks);
  });
}

void transom_halo_destroy(transom_halo* halo) { delete halo; }

transom_status transom_halo_exchange(transom_halo* halo, const transom_view* fields, size_t count) {
  return guarded([&] { given(halo, "a halo").halo.exchange(fields_of(halo, fields, count)); });
}

transom_status transom_halo_start(transom_halo* halo, const transom_view* fields, size_t count) {
  return guarded([&] { given(halo, "a halo").halo.start(fields_of(halo, fields, count)); });
}

transom_status transom_halo_reduce(transom_halo* halo, transom_op op, const transom_view* fields,
                                   size_t count) {
  return guarded(
      [&] { given(halo, "a halo").halo.reduce(op_of(op), fields_of(halo, fields, count)); });
}

transom_status transom_halo_start_reduce(transom_halo* halo, transom_op op,
                                         const transom_view* fields, size_t count) {
  return guarded(
      [&] { given(halo, "a halo").halo.start_reduce(op_of(op), fields_of(halo, fields, count)); });
}

transom_status transom_halo_finish(transom_halo* halo) {
  return guarded([&] { given(halo, "a halo").halo.finish(); });
}

transom_status transom_halo_neighbours(const transom_halo* halo, const int** ranks, int* count) {
  return guarded([&] {
    const std::vector<int>& all = given(halo, "a halo").neighbours;
    std::tie(result(ranks), result(count)) = std::pair(all.data(), static_cast<int>(all.size()));
  });
}

transom_status transom_redistribution_create(const transom_engine* engine, int dimensions,
                                             const transom_box* want, const transom_box* have,
                                             transom_redistribution** plan) {
  return guarded([&] {
    ArgumentChecks checks(*given(engine, "an engine").area);
    transom_redistribution*& made = result(plan);
    const std::size_t axes =
        axis_count(dimensions, 1, TRANSOM_MAX_GRID_DIMENSIONS, "a redistribution");
    const BoxPair boxes{axes, widened(given(want, "a box"), axes),
                        widened(given(have, "a box"), axes)};
    checks.passed();
    made = new transom_redistribution{engine->host ? Untyped::redistribution(*engine->host, boxes)
                                                   : engine->stream->redistribution(boxes)};
  });
}

void transom_redistribution_destroy(transom_redistribution* plan) { delete plan; }

transom_status transom_redistribution_run(transom_redistribution* plan, const transom_view* to,
                                          const transom_view* from) {
  return guarded([&] { redistribute(Untyped::run, plan, to, from); });
}

transom_status transom_redistribution_start(transom_redistribution* plan, const transom_view* to,
                                            const transom_view* from) {
  return guarded([&] { redistribute(Untyped::start, plan, to, from); });
}

transom_status transom_redistribution_finish(transom_redistribution* plan) {
  return guarded([&] { given(plan, "a redistribution").plan.finish(); });
}
