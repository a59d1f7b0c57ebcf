// The binding's own errors, and the convention of `stat` and `errmsg`.
#include "shim.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local char latest_message[512];

int transom_f_refuse(const char* format, ...) {
  const size_t used = (size_t)snprintf(latest_message, sizeof latest_message, "transom: ");
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(latest_message + used, sizeof latest_message - used, format, arguments);
  va_end(arguments);
  return -TRANSOM_ERROR_INVALID_ARGUMENT;
}

int transom_f_repeat(int status, const char* message) {
  snprintf(latest_message, sizeof latest_message, "%s", message);
  return -abs(status);
}

const char* transom_f_message(int status) {
  if (status < 0) return latest_message;
  static const char of_null[] = "transom: a null pointer was given as ";
  const char* message = transom_error_message();
  if (strncmp(message, of_null, sizeof of_null - 1) != 0) return message;
  // In Fortran, only a handle can be null.
  transom_f_refuse("a call was given %s that was never created, or was destroyed",
                   message + sizeof of_null - 1);
  return latest_message;
}

Text transom_f_join(const int64_t* numbers, int count, const char* between) {
  Text list = {{0}};
  for (int i = 0; i < count; ++i) {
    const size_t used = strlen(list.text);
    snprintf(list.text + used, sizeof list.text - used, "%s%" PRId64, i == 0 ? "" : between,
             numbers[i]);
  }
  return list;
}

Text transom_f_extents_text(const transom_view* view) {
  int64_t extents[max_axes] = {1};
  for (int axis = 0; axis < view->dimensions; ++axis) {
    extents[axis] = (int64_t)extent_of(view, axis);
  }
  return transom_f_join(extents, view->dimensions == 0 ? 1 : view->dimensions, "x");
}

int transom_f_invalid(const char* message) { return transom_f_refuse("%s", message); }

/// Takes the place of a collective that the binding has refused on this rank, so that the others
/// fail too. On an engine, the library does that for a collective with nowhere to put its result.
void transom_f_withdraw(transom_area* area, const transom_engine* engine) {
  if (area != NULL) (void)transom_area_withdraw(area);
  if (engine != NULL) (void)transom_mailbox_create(engine, 0, NULL);
}

void transom_f_abort(int status) {
  if (transom_f_message(status) != latest_message) transom_or_abort((transom_status)status);
  fprintf(stderr, "%s\n", latest_message);
  int has_begun = 0;
  int has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  if (has_begun && !has_ended) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  _Exit(EXIT_FAILURE);
}

void transom_f_copy_message(int status, char* errmsg, size_t length) {
  const char* message = transom_f_message(status);
  const size_t used = strlen(message);
  memset(errmsg, ' ', length);
  memcpy(errmsg, message, used < length ? used : length);
}
