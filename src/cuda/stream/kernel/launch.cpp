#include "cuda/stream/kernel/launch.hpp"

#include "core/util/arithmetic.hpp"
#include "cuda/runtime/runtime.hpp"
#include "cuda/stream/kernel/strided_copy.hpp"

#include <algorithm>
#include <bit>

namespace transom::detail::gpu {
namespace {

constexpr unsigned block_threads = 256;
constexpr std::size_t most_blocks = 4096;  // a few waves on the largest GPUs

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

StridedCopy::Update update_for(Operation operation) {
  using Update = StridedCopy::Update;
  if (operation.is_replace()) return {};
  constexpr std::array rules{Update::sum,     Update::min,    Update::max,
                             Update::bit_and, Update::bit_or, Update::bit_xor};
  const DataType type = operation.type;
  return {rules.at(static_cast<std::size_t>(operation.op)),
          type == DataType::int32 || type == DataType::int64,
          type == DataType::float32 || type == DataType::float64};
}

StridedCopy::Operand operand_of(const CopyPlan::Cursor& start, const std::byte* list) {
  return {start.origin,
          address_of(list),
          static_cast<std::uint64_t>(start.pitch),
          start.indices.width == sizeof(std::uint64_t),
          {}};
}

void add_loop(StridedCopy& copy, const CopyPlan::Axis& axis) {
  const auto step = [&](Side side) {
    return StridedCopy::Step{static_cast<std::uint64_t>(axis.step[side].bytes),
                             axis.step[side].indices};
  };
  copy.to.steps[copy.loops] = step(destination);
  copy.from.steps[copy.loops] = step(source);
  copy.extents[copy.loops++] = axis.extent;
}

}  // namespace

void launch_copy(const CopyPlan& plan, Operation operation,
                 const std::array<const std::byte*, 2>& lists, cudaStream_t stream) {
  static_assert(StridedCopy::most_loops > max_dimensions);
  const std::size_t word = operation.is_replace() ? word_bytes(plan) : size_of(operation.type);
  StridedCopy copy{operand_of(plan.start(destination), lists[destination]),
                   operand_of(plan.start(source), lists[source]),
                   {},
                   0,
                   plan.bytes() / word,
                   update_for(operation)};
  const CopyPlan::Step along_run{static_cast<std::ptrdiff_t>(word), 0};
  if (plan.run() > word) add_loop(copy, {plan.run() / word, {along_run, along_run}});
  for (std::size_t i = plan.axes().size(); i-- > 0;) add_loop(copy, plan.axes()[i]);

  const auto blocks = std::min(divide_up(copy.words, block_threads), most_blocks);
  std::array<void*, 1> arguments{&copy};
  TRANSOM_CUDA(cudaLaunchKernel, strided_copy_kernel(word), dim3(static_cast<unsigned>(blocks)),
               dim3(block_threads), arguments.data(), 0, stream);
}

void load_kernels() {
  for (std::size_t word = 1; word <= widest_word; word *= 2) {
    cudaFuncAttributes attributes{};
    TRANSOM_CUDA(cudaFuncGetAttributes, &attributes, strided_copy_kernel(word));
  }
}

}  // namespace transom::detail::gpu
