/* Claims and PersistentVolumes of pools that several nodes reach. The leader of the pool (lead.h)
 * has a record of each volume, and another agent only of those that are attached to its node. Such
 * a record is a copy of what the cluster and the backend know, and is dropped when no longer used.
 */
#ifndef CLAIMS_SHARING_H
#define CLAIMS_SHARING_H

#include "claims/lead.h"

/* Annotations of a PersistentVolume. SHARED tells the agents that lack its pool to ignore it.
 * HOLDER is the one node that it is published to; or of several, the one that decides on growth. */
#define ANNOTATION_SHARED "orlop.io/shared"
#define ANNOTATION_HOLDER "orlop.io/holder"
/* Keeps a claim until its volume has a PersistentVolume, so that no change of leader leaks one. */
#define FINALIZER_PROVISIONING "orlop.io/provisioning"

/* The lead of the pool that has, or is to make, the volume. NULL if that pool is not shared, if
 * the volume is at another site, and on a lone host. */
struct lead *pv_lead(const struct claims *claims, json_t *pv);
struct lead *claim_lead(const struct claims *claims, json_t *claim);
/* Whether this agent is the one to grow, label and reclaim the volume. */
bool pv_is_led_here(const struct claims *claims, json_t *pv);
/* Whether the Node's labels place it where the pool is. */
bool lead_reaches(const struct lead *lead, json_t *node);
/* The nodeAffinity of a shared pool's volumes: a new value, which is JSON's null for none. */
json_t *shared_affinity(const struct instance *pool);

/* The ORLOP_MODE_* that a claim's class or a PersistentVolume's pool can serve. */
uint32_t served_modes(const struct claims *claims, json_t *object);
/* The ORLOP_ACCESS_* with which a PersistentVolume is published. */
uint32_t pv_access(const struct claims *claims, json_t *pv);

/* Fills a zeroed record for a call about the volume, which need not be adopted. */
orlop_status pv_record(const struct claims *claims, json_t *pv, struct record *record,
                       struct error *error);
/* Drops the record of a shared volume that this agent has no more to do with. */
void sharing_forget_if_idle(struct claims *claims, struct volume *volume);
/* Drops from the caches a PersistentVolume, and its claim, that this agent no longer needs. */
void sharing_refilter(struct claims *claims, const char *pv_name);

#endif
