#pragma once

#include "cuda/transport/transport.hpp"

#include <memory>

namespace transom::detail::gpu {

/// Collective. Null unless the host area asks for a route that has one.
[[nodiscard]] std::unique_ptr<StreamTransport> make_stream_transport(
    DeviceContext& context, const DeviceWindowAreaOptions& options);

}  // namespace transom::detail::gpu
