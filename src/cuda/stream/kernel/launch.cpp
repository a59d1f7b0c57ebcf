#include "cuda/stream/kernel/launch.hpp"

#include "core/util/arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace transom::detail::gpu {
namespace {

/// The widest word that every run is aligned to, and made of.
std::size_t word_bytes(const CopyPlan& plan) {
  std::size_t bits = widest_word | plan.run();
  for (const Side side : {destination, source}) {
    const CopyPlan::Cursor& start = plan.start(side);
    bits |= start.origin | (start.indices ? magnitude(start.pitch) : 0);
    for (const CopyPlan::Axis& axis : plan.axes()) bits |= magnitude(axis.step[side].bytes);
  }
  return std::size_t{1} << std::countr_zero(bits);
}

StridedCopy::Operand operand_of(const CopyPlan& plan, Side side, const std::byte* list) {
  const CopyPlan::Cursor& start = plan.start(side);
  return {start.origin,
          address_of(list),
          static_cast<std::uint64_t>(start.pitch),
          plan.index_bound(side),
          start.indices.width == sizeof(std::uint64_t),
          start.indices.is_signed};
}

void add_loop(StridedCopy& copy, const CopyPlan::Axis& axis) {
  const auto step = [&](Side side) {
    return StridedCopy::Step{static_cast<std::uint64_t>(axis.step[side].bytes),
                             axis.step[side].indices};
  };
  copy.loops[copy.depth++] = {axis.extent, step(destination), step(source)};
}

bool is_plane(const StridedCopy& copy) {
  return copy.depth >= 1 && copy.depth <= 2 && copy.words <= INT32_MAX && copy.to.list == 0 &&
         copy.from.list == 0 && copy.from.origin != 0 && copy.update.rule == Update::replace;
}

template <class Word>
void launch_words(const StridedCopy& copy, cudaStream_t stream) {
  const std::size_t blocks = divide_up(copy.words, block_threads);
  if (!is_plane(copy))
    return launch(StridedCopyOf<Word>{copy}, std::min(blocks, most_blocks), block_threads, stream);
  const StridedCopy::Loop& columns = copy.loops[0];
  const StridedCopy::Loop& rows = copy.loops[1];
  launch(PlaneCopyOf<Word>{{copy.to.origin, rows.to.bytes, columns.to.bytes},
                           {copy.from.origin, rows.from.bytes, columns.from.bytes},
                           static_cast<std::uint32_t>(columns.extent),
                           static_cast<std::uint32_t>(copy.words)},
         blocks, block_threads, stream);
}

}  // namespace

Update update_for(Operation operation) {
  if (operation.is_replace()) return {};
  constexpr std::array rules{Update::sum,     Update::min,    Update::max,
                             Update::bit_and, Update::bit_or, Update::bit_xor};
  const DataType type = operation.type;
  return {rules.at(static_cast<std::size_t>(operation.op)),
          type == DataType::int32 || type == DataType::int64,
          type == DataType::float32 || type == DataType::float64};
}

void launch_copy(const CopyPlan& plan, const CopyLaunch& how, cudaStream_t stream) {
  static_assert(StridedCopy::most_loops > max_dimensions);
  const std::size_t word =
      how.operation.is_replace() ? word_bytes(plan) : size_of(how.operation.type);
  StridedCopy copy{.to = operand_of(plan, destination, how.lists[destination]),
                   .from = operand_of(plan, source, how.lists[source]),
                   .words = plan.bytes() / word,
                   .depth = 0,
                   .update = update_for(how.operation),
                   .loops = {},
                   .report = how.report,
                   .value = {}};
  if (how.is_source_a_value)
    std::memcpy(copy.value, to_pointer(std::exchange(copy.from.origin, 0)), plan.bytes());
  const CopyPlan::Step along_run{static_cast<std::ptrdiff_t>(word), 0};
  if (plan.run() > word) add_loop(copy, {plan.run() / word, {along_run, along_run}});
  for (std::size_t i = plan.axes().size(); i-- > 0;) add_loop(copy, plan.axes()[i]);

  switch (word) {
    case 16: return launch_words<WideWord>(copy, stream);
    case 8: return launch_words<std::uint64_t>(copy, stream);
    case 4: return launch_words<std::uint32_t>(copy, stream);
    case 2: return launch_words<std::uint16_t>(copy, stream);
    default: return launch_words<std::uint8_t>(copy, stream);
  }
}

void load_kernels() {
  for (std::size_t index = 0; index < AllKernels::size; ++index) {
    cudaFuncAttributes attributes{};
    TRANSOM_CUDA(cudaFuncGetAttributes, &attributes, kernel_address(index));
  }
}

}  // namespace transom::detail::gpu
