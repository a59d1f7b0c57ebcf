#pragma once

/// Marks a symbol that Transom's shared libraries export. All other symbols are hidden.
#define TRANSOM_EXPORT __attribute__((visibility("default")))

/// Marks a thread-local variable of a fast path, which is then read without a function call. The
/// loader has little room for those in a library that `dlopen` loads, so such a build has none.
#ifdef TRANSOM_FOR_DLOPEN
#define TRANSOM_STATIC_TLS
#else
#define TRANSOM_STATIC_TLS [[gnu::tls_model("initial-exec")]]
#endif
