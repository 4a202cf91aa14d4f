#include "message.h"

#include "support/base/text.h"
#include "support/kube/object.h"
#include "support/time/clock.h"

#include <inttypes.h>

static json_t *text_member(const struct voice *voice, const char *text)
{
    AUTO_BUFFER struct buffer escaped = {0};
    for (; *text; text++) {
        if (voice->escapes && strchr("&<>", *text))
            buffer_printf(&escaped, "&%s;", *text == '&' ? "amp" : *text == '<' ? "lt" : "gt");
        else
            buffer_append(&escaped, text, 1);
    }
    return escaped.failed ? NULL : json_from_text(buffer_text(&escaped));
}

/* A new object with what every message has. */
static json_t *begin(const struct voice *voice, const char *status, const char *text, int64_t now)
{
    return json_pack("{s:o, s:s, s:o, s:s}", "text", text_member(voice, text), "status", status,
                     "node", json_from_text(voice->node_name), "time", timestamp_format(now).text);
}

static void describe(const struct voice *voice, const struct warning *warning,
                     enum standing standing, struct buffer *text)
{
    static const char *const titles[] = {
        [STANDING_OPEN] = "Warning", [STANDING_RESOLVED] = "Resolved", [STANDING_GONE] = "Gone"};
    json_t *object = warning->object;
    buffer_printf(text, "%s on %s: %s %s: %s: %s", titles[standing], voice->node_name,
                  json_text_of(object, "kind"),
                  object_key(json_text_of(object, "namespace"), json_text_of(object, "name")).text,
                  warning->reason, standing == STANDING_OPEN ? warning->message : warning->ending);
    if (warning->count > 1)
        buffer_printf(text, " (%" PRId64 " warnings since %s)", warning->count,
                      timestamp_format(warning->first_at).text);
}

char *message_about(const struct voice *voice, const struct warning *warning,
                    enum standing standing, int64_t now)
{
    static const char *const statuses[] = {
        [STANDING_OPEN] = "warning", [STANDING_RESOLVED] = "resolved", [STANDING_GONE] = "gone"};
    AUTO_BUFFER struct buffer text = {0};
    describe(voice, warning, standing, &text);
    /* Pools on two nodes may have one name. */
    char id[32];
    snprintf(id, sizeof(id), "%08" PRIx32 "%s", (uint32_t)text_hash(voice->node_name),
             warning->key.text);
    json_auto_t *message = begin(voice, statuses[standing], buffer_text(&text), now);
    json_auto_t *details =
        json_pack("{s:s, s:O, s:s, s:s, s:I, s:s, s:s*}", "id", id, "object", warning->object,
                  "reason", warning->reason, "message", warning->message, "count",
                  (json_int_t)warning->count, "since", timestamp_format(warning->first_at).text,
                  "ending", standing == STANDING_OPEN ? NULL : warning->ending);
    return !text.failed && json_object_update(message, details) == 0 ? json_print(message) : NULL;
}

char *message_for_test(const struct voice *voice, int64_t now)
{
    AUTO_FREE char *text =
        text_format("Test from orlop on %s: its warnings will arrive here", voice->node_name);
    json_auto_t *message = text ? begin(voice, "test", text, now) : NULL;
    return json_print(message);
}
