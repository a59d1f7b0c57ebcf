/// \file
/// The calls behind the templates of the C++ interface, for types that are known only at run time.
#pragma once

#include <transom/mpi.hpp>

namespace transom::detail {

struct Untyped {
  using Buffer = std::shared_ptr<const Allocation>;

  [[nodiscard]] static Buffer allocate(WindowArea& area, std::size_t count, const ElementType& type,
                                       const BufferOptions& options) {
    return area.allocate(count, type, options, {});
  }
  [[nodiscard]] static Buffer allocate(Heap& heap, std::size_t count, const ElementType& type,
                                       const BufferOptions& options) {
    return heap.allocate(count, type.size, type.alignment, options, {});
  }
  [[nodiscard]] static Buffer expose(WindowArea& area, const ViewDescriptor& memory,
                                     const ElementType& type, std::string_view name) {
    return area.expose_view(memory, type, name, {});
  }
  [[nodiscard]] static GlobalPtr locate(const Heap& heap, const HeapAddress& address,
                                        std::size_t element_size) {
    return heap.locate(address, element_size);
  }

  /// Whether the engine copies by loads and stores to the ranks that map `buffer`.
  [[nodiscard]] static bool is_direct(const Engine& engine, const Allocation& buffer) noexcept {
    return engine.is_direct({.direct = buffer.area_base});
  }

  static Request submit(Engine& engine, const Transfer& transfer) {
    return engine.submit(transfer, {});
  }
  static Request submit(Engine& engine, const TransferMode& mode, const PartDescriptor& part,
                        const ViewDescriptor& local) {
    return engine.submit(mode, part, local, {});
  }

  /// An `accumulate_value` of one element without a signal, by the inline path if that is open.
  template <std::size_t Bytes>
  static Request update(Engine& engine, const Transfer& transfer) {
    const auto& value = *to_pointer<const std::array<std::byte, Bytes>>(transfer.from.ptr.address);
    if (engine.updates_.append(transfer.to.ptr, value, transfer.mode.operation))
      return Access::make<Request>(engine.updates_.request(), transfer.to.ptr.rank);
    return engine.submit_update(transfer, {});
  }

  [[nodiscard]] static std::uint64_t fetch_and_update(Engine& engine, const GlobalPtr& target,
                                                      const AtomicOp& how) {
    return engine.fetch_and_update(target, 1, how, {});
  }
  static void all_reduce(Engine& engine, const ViewDescriptor& values, Operation operation) {
    engine.reduce(values, operation, {});
  }

  template <class AnyEngine>
  [[nodiscard]] static Redistribution redistribution(const AnyEngine& engine,
                                                     const BoxPair& boxes) {
    return {engine, boxes};
  }
  static void run(Redistribution& plan, const TypedView& to, const TypedView& from) {
    plan.run_typed(to, from);
  }
  static void start(Redistribution& plan, const TypedView& to, const TypedView& from) {
    plan.start_typed(to, from);
  }

  /// Defined only where CUDA is built.
  struct OnDevice;
};

}  // namespace transom::detail
