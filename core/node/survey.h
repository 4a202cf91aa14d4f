/* Asks one pool how much space it has, and what takes it. The questions block. */
#ifndef NODE_SURVEY_H
#define NODE_SURVEY_H

#include "node/record.h"
#include "plugin/instance.h"

#include <orlop/volume.h>

/* Set `pool` and `call`. A figure that the pool does not give is null in the results, and each of
 * them stays NULL if the plugin cannot list such things. */
struct survey {
    struct instance *pool;
    struct call *call;
    /* {"location", "sizeBytes", "reserveBytes", "freeBytes"} by name; "" is the first or only one.
     */
    json_t *spaces;
    /* {"space", "bytes", "usedBytes"} by handle. */
    json_t *volumes;
    /* [{"space", "id", "volume", "bytes", "usedBytes"}] */
    json_t *snapshots;

    struct orlop_space_list space_list;
    struct orlop_volume_list volume_list;
    struct orlop_snapshot_list snapshot_list;
};
#define AUTO_SURVEY CLEANUP(survey_clear)

void survey_clear(struct survey *survey);

/* A plugin without `spaces` is asked for its `capacity` for `plain`, unless that is NULL. */
orlop_status survey_spaces(struct survey *survey, const struct record *plain);
orlop_status survey_volumes(struct survey *survey);
orlop_status survey_snapshots(struct survey *survey);

/* How much a thin volume may gain, such that the pool could still hold all that its volumes can
 * write. UINT64_MAX if the pool does not give the figures.
 *
 * Where the sizes that the volumes were made with exceed the pool already, somebody chose to
 * overcommit it, and that rule would stop all growth. There the other volumes count only with what
 * they have gained since. `grown` has those gains by handle, and null for a volume that will not
 * be written to. */
uint64_t survey_safe_room(const struct survey *survey, const char *handle, json_t *grown);

#endif
