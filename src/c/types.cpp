#include "c/types.hpp"

#include <transom/layout/detail/checks.hpp>

#include <array>
#include <atomic>
#include <bit>
#include <complex>
#include <map>
#include <mutex>
#include <tuple>

namespace transom::detail::c {
namespace {

static_assert(static_cast<int>(Op::sum) == TRANSOM_SUM &&
              static_cast<int>(Op::bit_xor) == TRANSOM_BIT_XOR);

template <class... T>
constexpr std::array describe{Type{element_type_of<T>, data_type_of<T>()}...};

/// From TRANSOM_BYTE on. They have C++'s names, so that ranks in both languages agree.
constexpr auto builtin_types =
    describe<std::byte, bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
             std::uint32_t, std::int64_t, std::uint64_t, float, double, std::complex<float>,
             std::complex<double>>;
static_assert(builtin_types.size() == TRANSOM_DOUBLE_COMPLEX);

constexpr transom_type first_created_type = 256;
constexpr std::size_t most_created_types = 65'000;
constexpr std::size_t most_type_alignment = 4096;  // that a mailbox takes

/// Readers take no lock.
std::array<std::atomic<const Type*>, most_created_types> created_types{};

transom_type create_type(const std::string& name, std::size_t size, std::size_t alignment) {
  static std::mutex mutex;
  static auto* const known = new std::map<std::tuple<std::string, std::size_t, std::size_t>,
                                          std::pair<transom_type, Type>>;
  const std::scoped_lock lock(mutex);
  const std::tuple key(name, size, alignment);
  if (const auto found = known->find(key); found != known->end()) return found->second.first;
  const std::size_t index = known->size();
  if (index == most_created_types)
    throw OutOfMemory(concat("a process has at most ", most_created_types, " types"));
  auto& [number, type] = (*known)[key];
  type.element = {TypeName() << name, size, alignment};
  created_types[index].store(&type, std::memory_order_release);
  return number = first_created_type + static_cast<transom_type>(index);
}

}  // namespace

const Type& type_of(transom_type number) {
  const auto index = static_cast<std::size_t>(number);
  if (index - 1 < builtin_types.size()) return builtin_types[index - 1];
  if (const std::size_t created = index - first_created_type; created < most_created_types) {
    if (const Type* const type = created_types[created].load(std::memory_order_acquire))
      return *type;
  }
  throw_no_enumerator(number, "transom_type");
}

void require_same_type(const char* call, transom_type to, transom_type from) {
  if (to == from) return;
  throw InvalidArgument(concat(call, " has a source of ", type_of(from).name(),
                               ", but a destination of ", type_of(to).name(),
                               ". Transom converts no types"));
}

Operation operation_of(const char* call, const Type& type, transom_op op) {
  if (type.data_type != DataType::opaque) return {type.data_type, op_of(op)};
  throw InvalidArgument(concat(call, " takes only float, double, their complex numbers, and ",
                               "integers of 4 or 8 bytes, but was given ", type.name()));
}

}  // namespace transom::detail::c

using namespace transom::detail::c;

transom_status transom_type_create(const char* name, size_t size, size_t alignment,
                                   transom_type* type) {
  return guarded([&] {
    using namespace transom::detail;
    const std::string text = &given(name, "the name of a type");
    check_positive("an element's size", size);
    if (!std::has_single_bit(alignment) || alignment > most_type_alignment ||
        size % alignment != 0) {
      throw transom::InvalidArgument(concat("the type ", text, " cannot have an alignment of ",
                                            as_given(alignment), ". Give a power of two, up to ",
                                            most_type_alignment, ", that divides its size"));
    }
    result(type) = create_type(text, size, alignment);
  });
}

transom_status transom_type_size(transom_type type, size_t* size) {
  return guarded([&] { result(size) = type_of(type).size(); });
}
