#include "programs/orlop/batch.h"

#include "support/cli/names.h"

static void explain_refusal(struct client *client, const struct http_reply *reply, size_t count,
                            batch_complaint *complain, void *context)
{
    json_auto_t *status = json_parse(reply->body.text);
    json_t *causes = json_at(status, "details.causes");
    if (json_array_size(causes) == 0)
        client_explain(client, reply);
    for (size_t i = 0; i < json_array_size(causes); i++) {
        const char *field = json_text_of(json_array_get(causes, i), "field");
        const char *message = text_or(json_text_of(json_array_get(causes, i), "message"), "");
        size_t index =
            text_starts(field, "items[") ? strtoul(field + strlen("items["), NULL, 10) : count;
        if (complain && index < count)
            complain(context, index, message);
        else
            fail("%s", message);
    }
}

json_t *batch_apply(struct client *client, json_t *objects, const char *query,
                    batch_complaint *complain, void *context)
{
    json_auto_t *list =
        json_pack("{s:s, s:s, s:O}", "apiVersion", "v1", "kind", "List", "items", objects);
    AUTO_FREE char *path = must(text_format("/orlop/v1/apply%s%s", *query ? "?" : "", query));
    struct http_request request = {"POST", path, list, client_deadline(client)};
    AUTO_REPLY struct http_reply reply = {0};
    bool accepted = client_exchange(client, &request, &reply) && reply.code < 300;
    json_auto_t *result = accepted ? json_parse(reply.body.text) : NULL;
    json_t *items = json_at(result, "items");
    if (!items)
        explain_refusal(client, &reply, json_array_size(objects), complain, context);

    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (items, index, item) {
        json_t *warnings = json_at(item, "warnings");
        for (size_t i = 0; i < json_array_size(warnings); i++)
            warning("%s: %s", object_label(json_at(item, "object")).text,
                    json_string_value(json_array_get(warnings, i)));
    }
    return json_incref(items);
}

char *batch_driver(struct client *client)
{
    json_auto_t *agent = client_call(client, "GET", NULL, "/orlop/v1/version");
    return agent ? must(strdup(text_or(json_text_of(agent, "driver"), ""))) : NULL;
}
