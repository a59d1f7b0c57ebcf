#pragma once

#include "tool/doctor/doctor_report.hpp"

namespace transom::doctor {

/// Adds the problems that the findings show, each with its remedy, and puts failures first.
void diagnose(DoctorReport& report);

/// An error of the library's, whose last sentence says what to change; if not, `otherwise` does.
[[nodiscard]] Problem failure_from(const std::string& context, std::string_view message,
                                   const std::string& otherwise);

}  // namespace transom::doctor
