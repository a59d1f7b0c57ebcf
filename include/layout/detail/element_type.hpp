/// \file
/// Element types as values, which ranks can compare and name to each other.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>

namespace transom::detail {

/// A step of FNV-1a.
[[nodiscard]] constexpr std::uint32_t add_to_hash(std::uint32_t hash, std::uint32_t part) noexcept {
  return (hash ^ part) * 0x01000193U;
}

/// The name of a type, spelled alike by GCC, Clang and nvcc. A long name is truncated, but the hash
/// covers all of it.
class TypeName {
 public:
  [[nodiscard]] constexpr std::string_view text() const noexcept { return {text_.data(), size_}; }
  [[nodiscard]] constexpr bool is_full() const noexcept { return size_ == text_.size(); }
  [[nodiscard]] constexpr std::uint32_t hash() const noexcept { return hash_; }

  constexpr TypeName& operator<<(std::string_view part) noexcept {
    for (const char letter : part) {
      hash_ = add_to_hash(hash_, static_cast<unsigned char>(letter));
      if (!is_full()) text_[size_++] = letter;
    }
    return *this;
  }

  constexpr TypeName& operator<<(std::size_t number) noexcept {
    if (number >= 10) *this << number / 10;
    return *this << std::string_view("0123456789").substr(number % 10, 1);
  }

 private:
  std::array<char, 88> text_{};
  std::uint32_t size_ = 0;
  std::uint32_t hash_ = 0;
};

template <class T>
constexpr const char* function_naming() noexcept {
  return __PRETTY_FUNCTION__;
}

/// The name of `T` with its namespaces, but without what compilers spell differently: template
/// arguments, and an enclosing function or unnamed namespace.
template <class T>
constexpr std::string_view declared_name() noexcept {
  std::string_view name = function_naming<T>();
  name.remove_prefix(name.find("T = ") + 4);
  name.remove_suffix(1);
  for (int depth = 0; depth > 0 || name.ends_with('>'); name.remove_suffix(1)) {
    depth += static_cast<int>(name.back() == '>') - static_cast<int>(name.back() == '<');
  }
  for (const std::string_view mark : {")", "}", ">", "_GLOBAL__N"}) {
    const std::size_t scope = name.find("::", name.rfind(mark));
    if (scope != std::string_view::npos) name.remove_prefix(scope + 2);
  }
  return name.empty() || name.ends_with(')') ? "an unnamed type" : name;
}

/// Writes the name of `T`. An integer is named by its sign and width, so `long` and `long long` of
/// the same size count as one type.
template <class T>
struct Spelling {
  static constexpr void write(TypeName& name) noexcept {
    if constexpr (!std::is_same_v<T, std::remove_cv_t<T>>) {
      Spelling<std::remove_cv_t<T>>::write(name);
    } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      name << (std::is_signed_v<T> ? "int" : "uint") << 8 * sizeof(T) << "_t";
    } else if constexpr (std::is_array_v<T>) {
      Spelling<std::remove_extent_t<T>>::write(name);
      name << "[" << std::extent_v<T> << "]";
    } else if constexpr (std::is_pointer_v<T>) {
      Spelling<std::remove_pointer_t<T>>::write(name);
      name << "*";
    } else {
      name << declared_name<T>();
    }
  }
};

template <template <class...> class Template, class First, class... Rest>
struct Spelling<Template<First, Rest...>> {
  static constexpr void write(TypeName& name) noexcept {
    Spelling<First>::write(name << declared_name<Template<First, Rest...>>() << "<");
    (Spelling<Rest>::write(name << ", "), ...);
    name << ">";
  }
};

/// For templates such as `std::array`.
template <template <class, auto> class Template, class T, auto N>
struct Spelling<Template<T, N>> {
  static constexpr void write(TypeName& name) noexcept {
    Spelling<T>::write(name << declared_name<Template<T, N>>() << "<");
    if constexpr (std::is_integral_v<decltype(N)>) name << ", " << static_cast<std::size_t>(N);
    name << ">";
  }
};

struct ElementType {
  TypeName name;
  std::size_t size = 0;
  std::size_t alignment = 0;

  /// Two types count as the same if their ids are equal.
  [[nodiscard]] constexpr std::uint32_t id() const noexcept {
    return add_to_hash(name.hash(), static_cast<std::uint32_t>(size));
  }
};

template <class T>
inline constexpr ElementType element_type_of = [] {
  ElementType type{{}, sizeof(T), alignof(T)};
  Spelling<T>::write(type.name);
  return type;
}();

}  // namespace transom::detail
