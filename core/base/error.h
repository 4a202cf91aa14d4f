/* A function that can fail returns a status and fills its caller's error. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "support/base/text.h"

#include <stdarg.h>

struct error {
    char text[1024];
};

/* The arguments may include the error's own text. Keeps errno. */
void error_set(struct error *error, const char *format, ...) ORLOP_PRINTF(2, 3);
void error_vset(struct error *error, const char *format, va_list arguments) ORLOP_PRINTF(2, 0);

#define fail(error, status, ...) (error_set((error), __VA_ARGS__), (orlop_status)(status))
#define fail_memory(error) fail((error), ORLOP_TRANSIENT, "out of memory")

/* Maps a status that this release does not know to ORLOP_FINAL. */
orlop_status status_known(orlop_status status);
const char *status_name(orlop_status status);
int status_http_code(orlop_status status);
/* The `reason` of a Kubernetes Status. */
const char *status_reason(orlop_status status);
orlop_status status_from_http(int code, const char *reason);

#endif
