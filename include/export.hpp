#pragma once

/// Marks what a shared library of Transom's lets others link to. All else is hidden.
#define TRANSOM_EXPORT __attribute__((visibility("default")))
