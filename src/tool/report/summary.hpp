/// \file
/// The answer of a run, which the terminal and the page both show first.
#pragma once

#include "tool/report/verdict.hpp"

namespace transom::report {

/// It points into the report that it was made from.
struct Summary {
  /// Cases of about the same size. No pattern has two in one column.
  struct Column {
    std::size_t least_bytes;
    std::size_t most_bytes;
  };

  struct Cell {
    const Case* where;
    Verdict verdict;
  };

  /// A pattern. A case has a row to itself if it has no size, or if the run has only one pattern.
  /// Rows of one group of ranks are adjacent.
  struct Row {
    const Series* series;
    std::string title;
    std::vector<std::optional<Cell>> cells{};  ///< By column, up to its last case.
  };

  std::string headline;
  std::vector<std::string> cautions;  ///< What the reader must know before believing the grid.
  std::vector<Column> columns;
  std::vector<Row> rows;
  std::vector<std::string> notes;  ///< The findings that have no cell.

  /// Whether this row is the first of a group of MPI ranks.
  [[nodiscard]] bool begins_group(const Row& row) const {
    return row.series->ranks != 0 &&
           (&row == &rows.front() || !(&row - 1)->series->has_group_of(*row.series));
  }
};

[[nodiscard]] Summary summarize(const Report& report);

/// The two lines of a column's heading, such as "4 KiB-" and "16 KiB". Either may be empty.
[[nodiscard]] std::array<std::string, 2> heading_of(const Summary::Column& column);

}  // namespace transom::report
