/* VolumeAttachments: the leader publishes and unpublishes as they ask, as external-attacher would.
 *
 * A node marks its VolumeAttachment as in use before it attaches the volume, and removes the mark
 * after it has detached it (warden.c). So one that is deleted with the mark is a node that may
 * still be writing, and the volume leaves it only once it is fenced. */
#ifndef CLAIMS_ATTACHMENTS_H
#define CLAIMS_ATTACHMENTS_H

#include "claims/controller.h"

#define ANNOTATION_IN_USE "orlop.io/in-use"

orlop_status attachments_open(struct claims *claims, struct error *error);
/* The name of the VolumeAttachment of a PersistentVolume to a node, or NULL. */
const char *attachment_of(const struct claims *claims, const char *pv_name, const char *node);
/* The name of this node's VolumeAttachment of a volume, by any PersistentVolume for it; or NULL. */
const char *attachment_here(const struct claims *claims, const char *handle);
void attachments_wake(struct claims *claims, const char *pv_name);
/* The work of a VolumeAttachment's task. */
void attachment_sync(struct task *task, json_t *attachment);

/* The leader's part in the task of a shared PersistentVolume: takes it from a holder that has no
 * VolumeAttachment, and lets it be deleted once none is left. True if the task must do no more. */
bool attachments_tend_volume(struct task *task, json_t *pv);

#endif
