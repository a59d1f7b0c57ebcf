#pragma once

/// Marks a symbol that Transom's shared libraries export. All other symbols are hidden.
#define TRANSOM_EXPORT __attribute__((visibility("default")))
