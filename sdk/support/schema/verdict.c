#include "support/schema/verdict.h"

#include "support/base/text.h"

#include <stdarg.h>

#define MOST_CAUSES 100

static const struct {
    const char *reason;
    const char *words;
} CAUSES[] = {
    [CAUSE_REQUIRED] = {"FieldValueRequired", "Required value"},
    [CAUSE_INVALID] = {"FieldValueInvalid", "Invalid value"},
    [CAUSE_UNSUPPORTED] = {"FieldValueNotSupported", "Unsupported value"},
    [CAUSE_FORBIDDEN] = {"FieldValueForbidden", "Forbidden"},
    [CAUSE_DUPLICATE] = {"FieldValueDuplicate", "Duplicate value"},
    [CAUSE_NOT_FOUND] = {"FieldValueNotFound", "Not found"},
    [CAUSE_TOO_LONG] = {"FieldValueTooLong", "Too long"},
};

void verdict_clear(struct verdict *verdict)
{
    json_decref(TAKE(verdict->causes));
}

void verdict_allocated(struct verdict *verdict, bool succeeded)
{
    verdict->out_of_memory |= !succeeded;
}

void place_write(struct buffer *text, const struct place *place)
{
    if (!place)
        return;
    place_write(text, place->parent);
    if (place->name)
        buffer_join(text, ".", place->name);
    else
        buffer_printf(text, "[%zu]", place->index);
}

static bool lies_in(const char *field, const char *outer)
{
    return text_starts(field, outer) && strchr(".[", field[strlen(outer)]);
}

static bool follows_from_undecoded(const struct verdict *verdict, const char *field)
{
    for (size_t i = 0; i < verdict->undecoded; i++) {
        const char *other = json_text_of(json_array_get(verdict->causes, i), "field");
        if (lies_in(field, other) || lies_in(other, field))
            return true;
    }
    return false;
}

void verdict_add(struct verdict *verdict, const struct place *place, enum cause cause,
                 const char *format, ...)
{
    AUTO_BUFFER struct buffer field = {0};
    place_write(&field, place);
    verdict_allocated(verdict, !field.failed);
    if (verdict->out_of_memory || json_array_size(verdict->causes) == MOST_CAUSES ||
        follows_from_undecoded(verdict, buffer_text(&field)))
        return;
    char message[512];
    int used = snprintf(message, sizeof(message), "%s: ", CAUSES[cause].words);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof(message) - (size_t)used, format, arguments);
    va_end(arguments);

    if (!verdict->causes)
        verdict->causes = json_array();
    json_t *entry =
        json_pack("{s:s, s:o, s:o}", "reason", CAUSES[cause].reason, "message",
                  json_from_text(message), "field", json_from_text(buffer_text(&field)));
    verdict_allocated(verdict, json_array_append_new(verdict->causes, entry) == 0);
}

json_t *verdict_status(const struct verdict *verdict, int code, const struct orlop_kind *kind,
                       const char *name)
{
    AUTO_BUFFER struct buffer message = {0};
    buffer_printf(&message, "%s \"%.253s\" is invalid: ", kind->name, text_or(name, ""));
    for (size_t i = 0; i < json_array_size(verdict->causes); i++) {
        json_t *cause = json_array_get(verdict->causes, i);
        buffer_printf(&message, "%s%s: %s", i ? "; " : "", json_text_of(cause, "field"),
                      json_text_of(cause, "message"));
    }
    if (message.failed)
        return NULL;
    json_auto_t *status =
        object_failure(code, code == 400 ? "BadRequest" : "Invalid", buffer_text(&message));
    json_t *details = json_pack("{s:o, s:s, s:O}", "name", json_from_text(text_or(name, "")),
                                "kind", kind->name, "causes", verdict->causes);
    return json_put_at(status, "details", details) ? json_incref(status) : NULL;
}
