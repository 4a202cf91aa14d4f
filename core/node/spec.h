/* From the parameters of a class or a static volume to the plugins that will serve it. */
#ifndef NODE_SPEC_H
#define NODE_SPEC_H

#include "node/record.h"
#include "plugin/registry.h"

#include <orlop/volume.h>

#define PARAMETER_CSI_FS_TYPE "csi.storage.k8s.io/fstype"
/* Among a PersistentVolume's attributes, these let its record be rebuilt. */
#define PARAMETER_HANDLE "orlop.io/handle"
#define PARAMETER_ATTRIBUTE "orlop.io/attribute."

/* Checks the parameters, routes them, and fills in the record's pool, form, parameters, fs_type
 * and limit_bytes. Adopted storage and a copy get no default filesystem: they may have their own.
 */
orlop_status spec_resolve(const struct registry *registry, json_t *parameters, bool block,
                          struct record *record, struct error *error);
/* The same, but a parameter that nobody declares is kept and not refused. */
orlop_status spec_resolve_stored(const struct registry *registry, json_t *parameters, bool block,
                                 struct record *record, struct error *error);

/* The ORLOP_MODE_* that a resolved record allows. */
uint32_t spec_modes(const struct registry *registry, const struct record *record);

/* What a resolved record tells its plugin. The result lasts as long as the call. */
orlop_status spec_for_plugin(struct call *call, const struct instance *pool,
                             const struct record *record, struct orlop_volume_spec *spec);
orlop_status spec_for_filesystem(struct call *call, const struct record *record,
                                 struct orlop_filesystem_spec *spec);
/* `source` and `secrets` may be NULL. */
orlop_status spec_volume(struct call *call, const struct record *record, const char *source,
                         json_t *secrets, struct orlop_volume *volume);

/* Worker thread. Checks that the record's filesystem can be made, and raises `bytes` to its
 * minimum. `warning` is NULL or lasts as long as the call. */
orlop_status spec_plan(struct call *call, const struct registry *registry,
                       const struct record *record, uint64_t *bytes, const char **warning);

#endif
