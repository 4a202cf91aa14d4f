#include "base/error.h"

struct meaning {
    orlop_status status;
    int code;
    const char *name;
    const char *reason;
};

/* The first row stands for any unknown status. Where rows share an HTTP code, status_from_http()
 * takes the first. */
static const struct meaning meanings[] = {
    {ORLOP_FINAL, 500, "final", "InternalError"},
    {ORLOP_OK, 200, "ok", ""},
    {ORLOP_TRANSIENT, 503, "transient", "ServiceUnavailable"},
    {ORLOP_UNCERTAIN, 504, "uncertain", "Timeout"},
    {ORLOP_INVALID, 422, "invalid", "Invalid"},
    {ORLOP_INFEASIBLE, 422, "infeasible", "Invalid"},
    {ORLOP_NO_SPACE, 422, "no_space", "Invalid"},
    {ORLOP_UNSUPPORTED, 405, "unsupported", "MethodNotAllowed"},
    {ORLOP_NOT_FOUND, 404, "not_found", "NotFound"},
    {ORLOP_CONFLICT, 409, "conflict", "Conflict"},
    {ORLOP_IN_USE, 409, "in_use", "Conflict"},
    {ORLOP_EXISTS, 409, "exists", "AlreadyExists"},
    {ORLOP_FORBIDDEN, 403, "forbidden", "Forbidden"},
    {ORLOP_CANCELLED, 503, "cancelled", "ServiceUnavailable"},
};

void error_vset(struct error *error, const char *format, va_list arguments)
{
    int saved = errno;
    struct error next;
    vsnprintf(next.text, sizeof(next.text), format, arguments);
    text_make_utf8(next.text);
    *error = next;
    errno = saved;
}

void error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, format, arguments);
    va_end(arguments);
}

static const struct meaning *meaning_of(orlop_status status)
{
    for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
        if (meanings[i].status == status)
            return &meanings[i];
    }
    return &meanings[0];
}

orlop_status status_known(orlop_status status)
{
    return meaning_of(status)->status;
}

const char *status_name(orlop_status status)
{
    return meaning_of(status)->name;
}

int status_http_code(orlop_status status)
{
    return meaning_of(status)->code;
}

const char *status_reason(orlop_status status)
{
    return meaning_of(status)->reason;
}

orlop_status status_from_http(int code, const char *reason)
{
    if (code >= 200 && code < 300)
        return ORLOP_OK;
    if (text_equal(reason, status_reason(ORLOP_EXISTS)))
        return ORLOP_EXISTS;
    if (code == 400)
        return ORLOP_INVALID;
    if (code == 401)
        return ORLOP_FORBIDDEN;
    if (code == 429 || code == 507)
        return ORLOP_TRANSIENT;
    for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
        if (meanings[i].code == code)
            return meanings[i].status;
    }
    return ORLOP_FINAL;
}
