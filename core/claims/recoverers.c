#include "claims/recoverers.h"

struct recoverer {
    orlop_recovery_fn *recover;
    void *data;
};

struct round {
    struct orlop_recovery public;
    struct writes *writes;
    bool dry_run;
    struct map_entry *next;
};

orlop_status claims_add_recovery(struct claims *claims, orlop_recovery_fn *recover, void *data,
                                 struct error *error)
{
    if (!recover)
        return fail(error, ORLOP_INVALID, "a recovery needs a function");
    const struct recoverer recoverer = {recover, data};
    return map_append(&claims->recoverers, &recoverer, sizeof(recoverer)) ? ORLOP_OK
                                                                          : fail_memory(error);
}

static void ask_next(struct round *round)
{
    const struct recoverer *recoverer = map_next(&round->next);
    if (recoverer) {
        recoverer->recover(recoverer->data, &round->public);
        return;
    }
    writes_run(round->writes, round->dry_run);
    free(round);
}

static void add_failure(struct writes *writes, const char *problem)
{
    json_array_append_new(
        json_at(writes->body, "items"),
        json_pack("{s:s, s:o}", "pool", "(all)", "error", json_from_text(problem)));
}

void claims_recovery_finish(const struct orlop_recovery *recovery, const char *json,
                            const char *problem)
{
    struct round *round = CONTAINER_OF(recovery, struct round, public);
    struct writes *writes = round->writes;
    json_auto_t *objects = json_parse(json);
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (objects, index, object) {
        json_t *other =
            json_pack("{s:O?, s:O?, s:{s:s?, s:s?}, s:n}", "apiVersion",
                      json_at(object, "apiVersion"), "kind", json_at(object, "kind"), "metadata",
                      "namespace", object_namespace(object), "name", object_name(object), "error");
        if (json_array_append_new(json_at(writes->body, "others"), other) == 0)
            writes_create(writes, other, json_incref(object));
        else
            problem = "out of memory";
    }
    if (problem || (json && !objects))
        add_failure(writes, text_or(problem, "a service's objects cannot be read"));
    ask_next(round);
}

void recoverers_ask(struct writes *writes, bool dry_run)
{
    struct round *round = malloc(sizeof(*round));
    if (!round || json_object_set_new(writes->body, "others", json_array()) != 0) {
        free(round);
        add_failure(writes, "out of memory");
        writes_run(writes, dry_run);
        return;
    }
    *round = (struct round){
        {sizeof(round->public)}, writes, dry_run, writes->claims->recoverers.entries};
    ask_next(round);
}
