/* Bringing orphaned storage back as claims. It removes no object, and every volume is Retain. */
#include "claims/facts.h"
#include "claims/label.h"
#include "claims/recoverers.h"

#include <ctype.h>
#include <inttypes.h>

struct recovery {
    struct writes *writes;
    bool dry_run;
    /* As keys, the classes, claims and volumes that this recovery has given out. */
    json_t *taken;
    /* By mount path, how many of the orphans were last mounted there. */
    json_t *paths;
};

/* False if it was given out before. */
static bool take(struct recovery *recovery, const char *kind, const char *name)
{
    AUTO_FREE char *key = text_format("%s %s", kind, name);
    return key && !json_object_get(recovery->taken, key) &&
           json_object_set_new(recovery->taken, key, json_true()) == 0;
}

struct object_name {
    char text[254];
};

static struct object_name free_name(struct recovery *recovery, const char *kind,
                                    const char *namespace_name, const char *wanted)
{
    struct object_name stem;
    snprintf(stem.text, 231, "%s", wanted);
    for (char *at = stem.text; *at; at++) {
        bool inner = at > stem.text && at[1] && isalnum((unsigned char)at[-1]);
        if (isascii(*at) && isalnum(*at))
            *at = (char)tolower(*at);
        else if (*at != '.' || !inner || !isalnum((unsigned char)at[1]))
            *at = at > stem.text && at[1] ? '-' : 'v';
    }
    struct object_name name = stem;
    for (unsigned attempt = 2;
         attempt < 1000 &&
         (objects_text(recovery->writes->claims->objects, kind, namespace_name, name.text) ||
          !take(recovery, kind, object_key(namespace_name, name.text).text));
         attempt++)
        snprintf(name.text, sizeof(name.text), "%.230s-%u", stem.text, attempt);
    return name;
}

/* A claim can grow only while its class exists. */
static void restore_class(struct recovery *recovery, json_t *label, json_t *item)
{
    const struct claims *claims = recovery->writes->claims;
    const char *name = json_text_of(label, "class");
    if (!text_empty(name) && !objects_text(claims->objects, KIND_CLASS, NULL, name) &&
        take(recovery, KIND_CLASS, name))
        writes_create(recovery->writes, item, label_class(claims, label));
}

static struct volume *volume_of(const struct recovery *recovery, json_t *orphan)
{
    return node_volume(recovery->writes->claims->node, json_text_of(orphan, "volume"));
}

/* Release 0.1.0 never updated a label. For its volumes, take the newer facts from the record. */
static void update_old_label(json_t *orphan, const struct volume *volume)
{
    if (!volume || json_at(orphan, "label.uid"))
        return;
    const struct record *record = &volume->record;
    json_remove_at(orphan, "label.mountPath");
    json_put_at(orphan, "label.released", json_boolean(!record->claim_name));
    if (record->claim_name) {
        json_put_at(orphan, "label.namespace", json_string(record->claim_namespace));
        json_put_at(orphan, "label.claim", json_string(record->claim_name));
    }
    if (record->exclusive)
        json_put_at(orphan, "label.accessModes", json_pack("[s]", "ReadWriteOncePod"));
    if (record->mount_options)
        json_put_at(orphan, "label.mountOptions", json_pack("[s]", record->mount_options));
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (!text_equal(consumer->spec.alias, ANNOTATION_MOUNT_PATH) || consumer->spec.released)
            continue;
        json_put_at(orphan, "label.mountPath", json_string(consumer->spec.path));
        if (consumer->spec.flags & ORLOP_CONSUMER_READ_ONLY)
            json_put_at(orphan, "label.annotations",
                        json_pack("{s:s}", ANNOTATION_MOUNT_READ_ONLY, "true"));
    }
}

static const char *last_path(json_t *orphan)
{
    return json_true_at(orphan, "label.released") ? NULL : json_text_at(orphan, "label.mountPath");
}

/* The wrong data at a path is worse than none, so in doubt it is left unmounted. */
static bool may_mount(struct recovery *recovery, json_t *orphan, const char *claim)
{
    const struct claims *claims = recovery->writes->claims;
    const char *path = last_path(orphan);
    if (!path || claims->shared)
        return false;
    const struct consumer *holder = node_consumer(claims->node, path);
    if (holder ? holder->volume == volume_of(recovery, orphan)
               : json_integer_value(json_object_get(recovery->paths, path)) == 1)
        return true;
    writes_add_note(recovery->writes,
                    "%s is not mounted at %s, since another volume is, or says that it was: see "
                    "which one belongs there, and use orlop mount",
                    claim, path);
    return false;
}

/* A new PersistentVolume that no claim has yet. */
static json_t *build_volume(struct recovery *recovery, json_t *orphan)
{
    const struct volume *volume = volume_of(recovery, orphan);
    json_t *label = json_at(orphan, "label");
    const char *pool = json_text_of(orphan, "pool");
    CLEANUP(record_clear) struct record record = {0};
    if (!volume) {
        record.form = json_true_at(label, "block") ? FORM_BLOCK : FORM_FILESYSTEM;
        record.parameters = json_incref(json_at(label, "parameters"));
        json_auto_t *claim =
            json_pack("{s:{s:O?, s:O?}}", "metadata", "namespace", json_at(label, "namespace"),
                      "name", json_at(label, "claim"));
        const struct volume_request request = {.id = json_text_of(orphan, "volume"),
                                               .parameters = record.parameters,
                                               .block = record.form == FORM_BLOCK};
        struct error ignored;
        claim_secret_names(recovery->writes->claims, claim, &request, &record.secret_names,
                           &ignored);
    }
    if ((volume && !record_copy(&record, &volume->record)) ||
        !text_replace(&record.id, json_text_of(orphan, "volume")) ||
        !text_replace(&record.handle, json_text_of(orphan, "handle")) ||
        !text_replace(&record.pool, pool))
        return NULL;
    record.bytes = (uint64_t)json_integer_at(orphan, "bytes", 0);
    bool as_written = text_equal(json_text_at(label, "csi.volumeHandle"), record.id);
    struct object_name name =
        free_name(recovery, KIND_VOLUME, NULL,
                  as_written ? text_or(json_text_of(label, "volumeName"), record.id) : record.id);
    json_t *pv = pv_build(recovery->writes->claims, name.text, &record);
    if (as_written) {
        json_put_at(pv, "spec.csi", json_incref(json_at(label, "csi")));
        json_object_del(json_at(pv, "metadata.annotations"), ANNOTATION_PROVISIONED_BY);
    }
    if (!text_equal(pv_pool(pv), pool) || (volume && !text_equal(volume->record.pool, pool)))
        json_object_set_new(json_at(pv, "metadata.annotations"), ANNOTATION_MOVED_TO,
                            json_string(pool));
    if (json_at(label, "mountOptions"))
        json_put_at(pv, "spec.mountOptions", json_incref(json_at(label, "mountOptions")));
    json_put_at(pv, "spec.storageClassName",
                json_string(text_or(json_text_of(label, "class"), "")));
    json_put_at(pv, "spec.persistentVolumeReclaimPolicy", json_string("Retain"));
    return pv;
}

/* Refuses storage that is smaller than its label says: recovered, it would pass for intact. */
static bool refuse_if_cut_short(struct writes *writes, json_t *orphan)
{
    uint64_t bytes = (uint64_t)json_integer_at(orphan, "bytes", 0);
    uint64_t former = (uint64_t)json_integer_at(orphan, "label.bytes", 0);
    if (bytes == 0 || bytes >= former)
        return false;
    json_t *item = writes_add_item(writes, json_text_of(orphan, "volume"),
                                   json_text_of(orphan, "pool"), bytes, NULL);
    json_object_set_new(item, "error",
                        json_sprintf("it was cut short: restore it, or to go on with what is left, "
                                     "extend it to its former %" PRIu64 " bytes",
                                     former));
    return true;
}

static void plan_orphan(struct recovery *recovery, json_t *orphan)
{
    if (refuse_if_cut_short(recovery->writes, orphan))
        return;
    struct writes *writes = recovery->writes;
    json_t *label = json_at(orphan, "label");
    json_auto_t *pv = build_volume(recovery, orphan);
    const char *namespace_name = text_or(json_text_of(label, "namespace"), "default");
    const char *wanted = text_or(json_text_of(label, "claim"), text_or(object_name(pv), "volume"));
    /* A claim that has lost only its PersistentVolume gets that back. */
    json_auto_t *claim = objects_get(writes->claims->objects, KIND_CLAIM, namespace_name, wanted);
    bool survives = pv && claim && !object_is_deleting(claim) &&
                    text_equal(json_text_at(claim, "spec.volumeName"), object_name(pv));
    if (!survives) {
        struct object_name name = free_name(recovery, KIND_CLAIM, namespace_name, wanted);
        json_decref(claim);
        claim = label_claim(label);
        if (!may_mount(recovery, orphan, name.text))
            json_object_del(json_at(claim, "metadata.annotations"), ANNOTATION_MOUNT_PATH);
        if (!claim_fit(claim, namespace_name, name.text, pv))
            json_decref(TAKE(claim));
    }
    json_t *item = writes_add_item(writes, object_name(pv), json_text_of(orphan, "pool"),
                                   (uint64_t)json_integer_at(orphan, "bytes", 0), claim);
    bool complete =
        json_put_at(pv, "spec.accessModes", json_incref(json_at(claim, "spec.accessModes"))) &&
        json_put_at(pv, "spec.claimRef",
                    json_pack("{s:s, s:s, s:s*}", "namespace", namespace_name, "name",
                              object_name(claim), "uid", object_uid(claim)));
    restore_class(recovery, label, item);
    if (json_true_at(label, "filling"))
        writes_add_note(writes,
                        "%s was being filled from its dataSource, and may have only part of that",
                        wanted);
    /* Create the claim first: a PersistentVolume with no claim would have its mount released. */
    if (!survives)
        writes_create(writes, item, json_incref(claim));
    writes_create(writes, item, complete ? json_incref(pv) : NULL);
}

static void plan_move(struct recovery *recovery, json_t *moved)
{
    struct writes *writes = recovery->writes;
    const struct objects *objects = writes->claims->objects;
    const char *pool = json_text_of(moved, "pool");
    json_auto_t *pv =
        objects_get(objects, KIND_VOLUME, NULL, json_text_of(moved, "persistentVolume"));
    json_auto_t *claim =
        objects_get(objects, KIND_CLAIM, json_text_at(pv, "spec.claimRef.namespace"),
                    json_text_at(pv, "spec.claimRef.name"));
    json_t *item =
        writes_add_item(writes, object_name(pv), pool, (uint64_t)json_integer_at(moved, "bytes", 0),
                        pv_is_bound_to(pv, claim) ? claim : NULL);
    const struct volume *volume = volume_of(recovery, moved);
    if (volume && (volume->attached == PRESENT || volume->staged == PRESENT))
        json_object_set_new(item, "error",
                            json_string("it is still in use from its old pool: unmount it first"));
    writes_patch(writes, item, pv,
                 json_pack("{s:{s:{s:s}}}", "metadata", "annotations", ANNOTATION_MOVED_TO, pool));
}

static void note_the_rest(struct recovery *recovery, const struct findings *found)
{
    struct writes *writes = recovery->writes;
    for (size_t i = 0; i < json_array_size(found->vanished); i++) {
        const char *id = json_string_value(json_array_get(found->vanished, i));
        writes_add_note(writes, "%s gets no claim, since its storage is gone", id);
        if (!recovery->dry_run && node_volume(writes->claims->node, id))
            node_forget(node_volume(writes->claims->node, id));
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (found->elsewhere, key, value)
        writes_add_note(writes,
                        "%lld of the volumes here belong to PersistentVolumes of the node %s, and "
                        "are left alone. If that node is gone for good, set those to Retain, "
                        "delete them and their claims, and run this again",
                        json_integer_value(value), key);
    json_object_foreach (found->failures, key, value)
        json_array_append_new(json_at(writes->body, "items"),
                              json_pack("{s:s, s:O}", "pool", key, "error", value));
}

static void on_found(void *data, const struct findings *found)
{
    AUTO_FREE struct recovery *recovery = data;
    size_t index = 0;
    json_t *orphan = NULL;
    json_array_foreach (found->orphans, index, orphan) {
        if (!json_at(orphan, "label"))
            json_object_set_new(orphan, "label", json_object());
        update_old_label(orphan, volume_of(recovery, orphan));
        const char *path = last_path(orphan);
        if (path)
            json_object_set_new(
                recovery->paths, path,
                json_integer(json_integer_value(json_object_get(recovery->paths, path)) + 1));
    }
    /* Bound volumes first, so that they get their claims' names ahead of released ones. */
    for (int released = 0; released < 2; released++) {
        json_array_foreach (found->orphans, index, orphan) {
            if (json_true_at(orphan, "label.released") == released)
                plan_orphan(recovery, orphan);
        }
    }
    json_array_foreach (found->moved, index, orphan)
        plan_move(recovery, orphan);
    note_the_rest(recovery, found);
    json_decref(recovery->taken);
    json_decref(recovery->paths);
    recoverers_ask(recovery->writes, recovery->dry_run);
}

orlop_status claims_recover(struct claims *claims, bool dry_run, objects_done_fn *done, void *data,
                            struct error *error)
{
    struct recovery *recovery = malloc(sizeof(*recovery));
    struct recovery made = {writes_new(claims, done, data), dry_run, json_object(), json_object()};
    orlop_status status = recovery && made.writes && made.taken && made.paths
                              ? claims_find_orphans(claims, on_found, recovery, error)
                              : fail_memory(error);
    if (status == ORLOP_OK) {
        made.writes->forbidden = "the agent may not create classes, or claims: pass the output of "
                                 "\"orlop recover -o yaml\" to \"kubectl apply -f -\"";
        *recovery = made;
        return ORLOP_OK;
    }
    if (made.writes)
        writes_free(made.writes);
    json_decref(made.taken);
    json_decref(made.paths);
    free(recovery);
    return status;
}
