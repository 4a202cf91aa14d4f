/* What the calls need for volumes that several nodes reach, and for secrets. */
#ifndef CSI_SHARING_H
#define CSI_SHARING_H

#include "rpc.h"

/* A map as a message has it. */
struct wire_map {
    Csi__Pair **pairs;
    size_t count;
};
#define AUTO_WIRE_MAP CLEANUP(wire_map_clear)

/* Both borrow the text. The first gives NULL `pairs`, the second NULL, if memory ran out. */
struct wire_map wire_map_from(const struct orlop_pair *pairs);
struct orlop_pair *wire_map_to_pairs(Csi__Pair *const *map, size_t count);
void wire_map_clear(struct wire_map *map);

/* Hands the call's secrets to a volume's next request, if there is such a volume. */
bool pass_secrets(struct rpc *rpc, const char *id, Csi__Pair *const *secrets, size_t count);
/* Starts ORLOP_CONTROL_MODIFY. */
bool start_modifying(struct rpc *rpc, const char *id, struct wire_map parameters,
                     struct wire_map secrets, orlop_done_fn *done);

#endif
