#pragma once

#include "mpi/sync/call_name.hpp"

namespace transom::detail::calls {

inline constexpr CallName device_area{"DeviceWindowArea"};
inline constexpr CallName device_allocate{"a device allocate"};
inline constexpr CallName device_signals{"a device signal"};
inline constexpr CallName device_word_signals{"a device signal by words"};
inline constexpr CallName device_expose{"a device expose"};
inline constexpr CallName device_trim{"a device trim"};
inline constexpr CallName device_close{"a device close"};
inline const CallNames of_device_areas{device_area,         device_allocate, device_signals,
                                       device_word_signals, device_expose,   device_trim,
                                       device_close};

}  // namespace transom::detail::calls
