#ifndef SEEDS_H
#define SEEDS_H

#include <jansson.h>
#include <orlop/service.h>

#define SEED_KIND "Seed"
#define SEED_API "example.com/v1"
#define IN_REVIEW "example.com/in-review"

extern const struct orlop_command *const seeds_commands[];
extern const struct orlop_claim_option *const seeds_options[];
extern const struct orlop_view *const seeds_views[];

/* A new value, or NULL for NULL. */
static inline json_t *parse(const char *json)
{
    return json ? json_loads(json, 0, NULL) : NULL;
}

static inline json_t *member(json_t *object, const char *outer, const char *inner)
{
    return json_object_get(json_object_get(object, outer), inner);
}

#endif
