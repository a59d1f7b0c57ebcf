#include "mpi/plan/fields.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail::halo {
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

}  // namespace

Fields::Fields(const CommGraph& graph, int rank, std::size_t alignment)
    : graph_(graph),
      rank_(rank),
      alignment_(alignment),
      cells_(checked_product(graph.shape).value()) {
  fields_.reserve(reserved_fields);
}

void Fields::assign(std::span<const HaloField> given) {
  if (given.empty()) throw InvalidArgument("a halo exchange needs a field, but was given none");
  fields_.clear();
  Signature signature;
  row_bytes_ = 0;
  std::size_t widest = 1;
  for (const HaloField& one : given) {
    const auto& [view, type] = Access::inside(one);
    Field& field = fields_.emplace_back(describe(view, type));
    const std::size_t bits = field.view.element_size | alignment_;
    const std::size_t alignment = bits & (0 - bits);
    widest = std::max(widest, alignment);
    field.offset = align_up(row_bytes_, alignment);
    row_bytes_ = field.offset + field.cell_bytes();

    signature.cell_bytes += field.cell_bytes();
    ++signature.fields;
    signature.hash = add_to_hash(add_to_hash(signature.hash, type->id()),
                                 static_cast<std::uint32_t>(field.cell_bytes()));
  }
  row_bytes_ = align_up(row_bytes_, widest);
  if (signature != header_.signature) header_ = {signature, list_types(fields_)};
}

Field Fields::describe(const ViewDescriptor& view, const ElementType* type) const {
  const std::span<const std::size_t> shape = graph_.shape;
  const auto element = as_given(view.element_size);
  if (!view.ptr.local) throw_invalid(view, concat("is rank ", view.ptr.rank, "'s memory"));

  Field field{view, type, {}, view.element_size, 1, 0, 0};
  std::size_t cell_axes = shape.size();
  if (std::ranges::equal(view.shape().first(std::min(view.dimensions, cell_axes)), shape)) {
    for (std::size_t i = 0; i < cell_axes; ++i) {
      field.strides[graph_.position(i)] = view.strides[i] * element;
    }
  } else if (view.extents[0] == cells_) {
    cell_axes = 1;
    std::ptrdiff_t stride = view.strides[0] * element;
    for (std::size_t step = 0; step < shape.size(); ++step) {
      const std::size_t i = graph_.column_major ? step : shape.size() - 1 - step;
      field.strides[graph_.position(i)] = stride;
      stride *= as_given(shape[i]);
    }
  } else {
    cell_axes = 0;
  }
  if (cell_axes == 0 || view.dimensions > cell_axes + 1) {
    throw_invalid(view, concat("has ", extents_text(view), " elements, but the halo's fields have ",
                               extents_text(shape), " cells with their ghosts",
                               shape.size() > 1 ? concat(", or ", cells_, " flat") : "",
                               ". For several levels a cell, give it one more axis at the end"));
  }
  for (std::size_t i = 0; i < view.dimensions; ++i) {
    if (view.strides[i] == 0 && view.extents[i] > 1 && view.size() != 0) {
      throw_invalid(view, concat("has a stride of 0 along axis ", i));
    }
  }

  if (view.dimensions > cell_axes) {
    const bool are_adjacent = view.strides[cell_axes] == 1;
    (are_adjacent ? field.run : field.levels) *= view.extents[cell_axes];
    field.level_stride = view.strides[cell_axes] * element;
  }
  return field;
}

void Fields::throw_invalid(const ViewDescriptor& view, const std::string& why) const {
  throw InvalidArgument(concat("on rank ", rank_, ": field ", fields_.size(), " of a halo exchange",
                               buffer_note(view.ptr.buffer), " ", why));
}

}  // namespace transom::detail::halo
