/* The options of `docker volume create`, and a Compose file's driver_opts. */
#ifndef DOCKER_OPTIONS_H
#define DOCKER_OPTIONS_H

#include "support/base/text.h"
#include "support/kube/object.h"

#include <orlop/service.h>

/* On a claim that an engine made: the engine's name for it. */
#define ANNOTATION_VOLUME "orlop.io/docker-volume"
/* Which engine that was. Only that one may remove it. */
#define ANNOTATION_ENGINE "orlop.io/docker-engine"
/* "true" lends another claim to the engines, and "false" hides one that they made. */
#define ANNOTATION_VISIBLE "orlop.io/docker-visible"

/* Its text is borrowed from the options. What was not given is NULL. */
struct options {
    const char *size;
    const char *class;
    const char *from_snapshot;
    const char *from_claim;
    json_t *annotations;
    /* The owner and the mode, with their flags. */
    struct orlop_consumer root;
};

/* `given` is a JSON object, null or NULL. `declared` are the services' options of `orlop create`.
 * The values of those are left to the services' validators. On failure, `problem` has the cause. */
bool options_read(json_t *given, const struct orlop_claim_option *const *declared,
                  struct options *options, struct buffer *problem);
void options_clear(struct options *options);

/* Whether an option of `orlop create` is also one of a volume, which sets an annotation. */
bool option_is_shared(const struct orlop_claim_option *option);
/* Appends the names of all. */
void options_list(const struct orlop_claim_option *const *declared, struct buffer *text);

#endif
