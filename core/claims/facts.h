/* Reading claims, classes and PersistentVolumes. */
#ifndef CLAIMS_FACTS_H
#define CLAIMS_FACTS_H

#include "claims/controller.h"

/* Of a claim or a PersistentVolume. */
bool wants_block(json_t *object);
/* Refuses what orlop cannot give, and says what to write instead. */
orlop_status check_supported(const struct claims *claims, json_t *object, struct error *error);

const char *claim_provisioner(json_t *claim);
/* What provisioning the claim asks of the node. The result borrows from both objects. */
struct volume_request claim_request(const struct claims *claims, json_t *claim, json_t *class);
/* Sets `names` for that request, if its pool takes secrets. */
orlop_status claim_secret_names(const struct claims *claims, json_t *claim,
                                const struct volume_request *request, json_t **names,
                                struct error *error);
/* A new copy of the PersistentVolume that the claim is bound to, or NULL. */
json_t *claim_bound_volume(const struct claims *claims, json_t *claim);
/* Whether this node is the one to provision it, or may become that. */
bool claim_awaits_provisioning(const struct claims *claims, json_t *claim);
/* Whether it is neither bound nor deleted. */
bool claim_wants_volume(json_t *claim);
/* `node` is this node's Node, or NULL if it has none. */
bool class_allows_node(const struct claims *claims, json_t *class, json_t *node);

const char *pv_handle(json_t *pv);
bool pv_has_our_driver(const struct claims *claims, json_t *pv);
/* The one node that serves it, or NULL. If its affinity names several nodes, or names this one by a
 * host name other than its Node name, that is the node that has set ANNOTATION_SERVED_BY. */
const char *pv_node(const struct claims *claims, json_t *pv);
bool pv_names_a_hostname(const struct claims *claims, json_t *pv);
bool pv_names_this_node(const struct claims *claims, json_t *pv);
/* The instance that has its storage, or NULL if it does not say. */
const char *pv_pool(json_t *pv);
bool pv_deletes_storage(json_t *pv);
/* Whether this agent serves it. A shared one may be here on several nodes. */
bool pv_is_here(const struct claims *claims, json_t *pv);
bool pv_claim_is_gone(json_t *pv);
bool pv_is_bound_to(json_t *pv, json_t *claim);
/* Its volume on this node if that is made, or NULL. */
struct volume *pv_volume(const struct claims *claims, json_t *pv);
/* The name of a PersistentVolume other than `except` that has this handle, or NULL. */
const char *pv_named_by_handle(const struct claims *claims, const char *handle, const char *except);

/* What adopting its storage asks of the node. Free the result with adoption_clear(). */
struct volume_request pv_adoption(json_t *pv);
void adoption_clear(struct volume_request *request);
/* A new PersistentVolume for a volume on this node, with no claim, class or policy yet. */
json_t *pv_build(const struct claims *claims, const char *name, const struct record *record);
/* The same, of the class and reserved for the claim. */
json_t *pv_build_for(const struct claims *claims, json_t *claim, json_t *class,
                     const struct record *record);

/* Appends the mountOptions of a class or a PersistentVolume, separated by commas. */
void mount_options_join(json_t *given, struct buffer *options);

#endif
