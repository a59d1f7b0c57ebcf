#include "mpi/plan/fields.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail::plan {
namespace {

/// "3 x double, 7 levels of float". It must not allocate, as each exchange may call it.
TypeName list_types(std::span<const Field> fields) noexcept {
  TypeName list;
  for (auto field = fields.begin(); field != fields.end() && !list.is_full();) {
    const auto next = std::find_if(field, fields.end(), [&](const Field& other) {
      return other.type->id() != field->type->id() || other.cell_bytes() != field->cell_bytes();
    });
    const std::size_t levels = field->cell_bytes() / field->type->size;
    if (field != fields.begin()) list << ", ";
    if (next - field > 1) list << static_cast<std::size_t>(next - field) << " x ";
    if (levels != 1) list << levels << " levels of ";
    list << field->type->name.text();
    field = next;
  }
  return list;
}

std::string name_of(Op op) {
  constexpr std::array names{"sum", "min", "max", "bit_and", "bit_or", "bit_xor"};
  const auto number = static_cast<std::size_t>(op);
  return number < names.size() ? concat("Op::", names[number]) : concat("operation ", number);
}

/// Sets the strides of a field's cells. Returns how many of its axes they take, or 0 if the field
/// has neither that shape nor as many cells.
std::size_t lay_out_cells(Field& field, std::span<const std::size_t> shape) noexcept {
  const CommGraph& graph = *field.graph;
  const ViewDescriptor& view = field.view;
  if (std::ranges::equal(view.shape().first(std::min(view.dimensions, shape.size())), shape)) {
    for (std::size_t i = 0; i < shape.size(); ++i)
      field.strides[graph.position(i)] = view.strides[i];
    return shape.size();
  }
  std::size_t cells = 1;
  for (std::size_t step = 0; step < shape.size(); ++step) {
    const std::size_t i = graph.column_major ? step : shape.size() - 1 - step;
    field.strides[graph.position(i)] = as_given(advance(0, cells, view.strides[0]));
    cells *= shape[i];
  }
  return view.extents[0] == cells ? 1 : 0;
}

}  // namespace

std::string Header::text(const PlanKind& kind) const {
  const unsigned fields = signature.fields;
  const unsigned reduction = signature.reduction;
  const std::string verb =
      reduction == 0 ? "exchanges" : "reduces by " + name_of(Op(reduction - 1));
  return concat(kind.is_halo ? concat(verb, " ", fields, fields == 1 ? " field" : " fields")
                             : "moves an array",
                " with ", signature.cell_bytes, " bytes a cell (", types.text(),
                types.is_full() ? "...)" : ")",
                signature.is_captured != 0 ? " in a CUDA graph" : "");
}

Fields::Fields(const Pattern& pattern, int rank, std::size_t alignment)
    : pattern_(pattern), rank_(rank), alignment_(alignment) {
  fields_.reserve(reserved_fields);
}

void Fields::assign(std::span<const HaloField> given, std::optional<Op> reduction) {
  if (given.empty()) throw InvalidArgument("a halo exchange needs a field, but was given none");
  const std::vector<CommGraph>& graphs =
      reduction && !pattern_.unwrapped.empty() ? pattern_.unwrapped : pattern_.graphs;
  if (graphs.size() > 1 && graphs.size() != given.size()) {
    throw InvalidArgument(concat("on rank ", rank_, ": a halo on ", graphs.size(),
                                 " grids needs a field for each, but was given ", given.size()));
  }
  fields_.clear();
  for (const HaloField& one : given) {
    add(Access::inside(one), graphs[graphs.size() == 1 ? 0 : fields_.size()], root);
    if (reduction) fields_.back().operation = operation_for(Access::inside(one), *reduction);
  }
  lay_out_row(fields_, reduction);
}

/// An empty array need not have an axis of levels, so the other one gives the row.
void Fields::assign(const TypedView& to, const TypedView& from) {
  fields_.clear();
  add(from, pattern_.graphs.front(), root);
  add(to, pattern_.graphs.front(), leaf);
  const auto levels = [&](Role role) { return fields_[role].cell_bytes() / to.type->size; };
  const auto has_cells = [&](Role role) {
    return checked_product(pattern_.graphs.front().shapes[role]) != 0;
  };
  if (levels(root) != levels(leaf) && has_cells(root) && has_cells(leaf))
    throw_invalid(concat("has ", levels(leaf), " values a cell, but `from` has ", levels(root)));
  lay_out_row(std::span(fields_).subspan(has_cells(root) ? root : leaf, 1), std::nullopt);
}

void Fields::add(const TypedView& array, const CommGraph& graph, Role role) {
  const ViewDescriptor& view = array.view;
  fields_.push_back({view, array.type, &graph, {}, {}, view.element_size});
  Field& field = fields_.back();
  if (!view.ptr.local) throw_invalid(concat("is rank ", view.ptr.rank, "'s memory"));

  const std::size_t cell_axes = lay_out_cells(field, graph.shapes[role]);
  if (cell_axes == 0 || view.dimensions > cell_axes + 1) {
    const bool are_empty = view.size() == 0 && checked_product(graph.shapes[role]) == 0;
    return are_empty ? void() : throw_wrong_shape(graph.shapes[role]);
  }
  // A source may repeat its values.
  for (std::size_t i = 0; i < view.dimensions && (pattern_.kind.is_halo || role == leaf); ++i) {
    if (view.strides[i] == 0 && view.extents[i] > 1 && view.size() != 0)
      throw_invalid(concat("has a stride of 0 along axis ", i));
  }
  if (view.dimensions > cell_axes) {
    const bool are_adjacent = view.strides[cell_axes] == as_given(view.element_size);
    (are_adjacent ? field.run : field.levels) *= view.extents[cell_axes];
    field.level_stride = view.strides[cell_axes];
  }
}

Operation Fields::operation_for(const TypedView& array, Op op) const {
  const Operation operation{array.data_type, op};
  if (operation.applies_to(array.number_size)) return operation;
  throw_invalid(concat(
      "has the type ", array.type->name.text(), ", which lacks ", name_of(op),
      operation.is_replace()
          ? ". Reductions take integers of 4 or 8 bytes, float, double, their complex numbers, and "
            "a std::array of those"
          : ""));
}

void Fields::lay_out_row(std::span<Field> fields, std::optional<Op> reduction) {
  Signature signature{.reduction = header_.signature.reduction};
  row_bytes_ = 0;
  std::size_t widest = 1;
  for (Field& field : fields) {
    const std::size_t bits = field.view.element_size | alignment_;
    const std::size_t alignment = bits & (0 - bits);
    widest = std::max(widest, alignment);
    field.offset = align_up(row_bytes_, alignment);
    row_bytes_ = field.offset + field.cell_bytes();

    signature.cell_bytes += field.cell_bytes();
    ++signature.fields;
    signature.hash = add_to_hash(add_to_hash(signature.hash, field.type->id()),
                                 static_cast<std::uint32_t>(field.cell_bytes()));
  }
  row_bytes_ = align_up(row_bytes_, widest);
  if (signature != header_.signature) header_ = {signature, list_types(fields)};
  header_.signature.reduction =
      static_cast<std::uint8_t>(reduction ? static_cast<int>(*reduction) + 1 : 0);
}

void Fields::throw_wrong_shape(std::span<const std::size_t> shape) const {
  const Field& field = fields_.back();
  const bool is_halo = pattern_.kind.is_halo;
  throw_invalid(
      concat("has ", extents_text(field.view), " elements, but ",
             !is_halo                     ? "its box has "
             : pattern_.graphs.size() > 1 ? "its grid has "
                                          : "the halo's fields have ",
             extents_text(shape), " cells", is_halo ? " with the ghosts" : "",
             shape.size() > 1 ? concat(", or ", checked_product(shape).value(), " flat") : "",
             ". For several levels a cell, give it one more axis at the end",
             field.view.extents[0] > shape[0] ? pattern_.kind.if_longer : ""));
}

void Fields::throw_invalid(const std::string& why) const {
  const std::size_t number = fields_.size() - 1;
  const std::string name = pattern_.kind.is_halo ? concat("field ", number)
                           : number == root      ? "the array `from`"
                                                 : "the array `to`";
  throw InvalidArgument(concat("on rank ", rank_, ": ", name, " of ", pattern_.kind.run.text(),
                               buffer_note(fields_.back().view.ptr.buffer), " ", why));
}

}  // namespace transom::detail::plan
