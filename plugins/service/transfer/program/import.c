#include "claims.h"
#include "program.h"
#include "stream.h"
#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/kube/quantity.h"

#include <fcntl.h>

static bool check_name(struct invocation *call, const char *name, struct subject *old)
{
    AUTO_FREE char *path = path_of(KIND_CLAIM, call->namespace_name, name);
    old->claim = *name ? client_peek(&call->client, "%s", path) : NULL;
    if (!old->claim)
        return true;
    if (!option_given(call, "replace")) {
        fail("the claim %s exists already", name);
        hint("choose another name; or with --replace it takes that one's place, and the old data "
             "is retained");
        return false;
    }
    if (claim_is_protected(old->claim)) {
        fail("the claim %s is protected", name);
        hint("to replace it, first run \"orlop set %s --protect off\"",
             name_arguments(old->claim).text);
        return false;
    }
    subject_complete(&call->client, old);
    AUTO_FREE char *busy = old->volume ? subject_holders(&call->client, old) : NULL;
    if (busy)
        fail("%s cannot be replaced: %s; stop that first", name, busy);
    return !busy && subject_can_be_replaced(&call->client, old);
}

static void choose_class(struct invocation *call, json_t *claim)
{
    const char *former = object_class(claim);
    AUTO_FREE char *path = text_empty(former) ? NULL : path_of(KIND_CLASS, NULL, former);
    json_auto_t *class = path ? client_peek(&call->client, "%s", path) : NULL;
    if (option_given(call, "class")) {
        json_put_at(claim, "spec.storageClassName", json_from_text(option_text(call, "class")));
    } else if (path && !class) {
        warning("there is no class %s here, so the default one is used", former);
        json_remove_at(claim, "spec.storageClassName");
    }
}

/* A mount comes from the command line, or from the claim that is replaced; never from the stream.
 */
static bool choose_mount(const struct invocation *call, json_t *claim, json_t *old)
{
    static const char *const kept[] = {ANNOTATION_MOUNT_PATH, ANNOTATION_MOUNT_READ_ONLY};
    json_t *annotations = json_at(claim, "metadata.annotations");
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
        if (object_annotation(old, kept[i]))
            json_object_set_new(annotations, kept[i], json_string(object_annotation(old, kept[i])));
    }
    if (option_given(call, "mount")) {
        AUTO_FREE char *path = path_argument(option_text(call, "mount"));
        if (!path)
            return false;
        json_object_set_new(annotations, ANNOTATION_MOUNT_PATH, json_string(path));
    }
    const char *former = object_annotation(old, ANNOTATION_MOUNT_PATH);
    if (!former || claim_is_raw(old) == claim_is_raw(claim) ||
        !text_equal(former, object_annotation(claim, ANNOTATION_MOUNT_PATH)))
        return true;
    fail("%s cannot keep its mount at %s, since only one of the two volumes is raw",
         object_name(old), former);
    hint("give another path with --mount");
    return false;
}

static bool choose_size(const struct invocation *call, json_t *claim, uint64_t bytes)
{
    uint64_t former = object_bytes(claim, CLAIM_REQUEST);
    if (option_given(call, "size") && claim_is_raw(claim) && bytes < former) {
        fail("a raw volume cannot be made smaller, and this one has %s",
             quantity_format((int64_t)former).text);
        return false;
    }
    if (option_given(call, "size"))
        claim_set_size(claim, bytes);
    return true;
}

static json_t *new_claim(struct invocation *call, json_t *description, const struct subject *old,
                         uint64_t bytes)
{
    json_auto_t *claim = claim_settings(json_at(description, "claim"), false);
    json_put_at(claim, "metadata.name", json_from_text(claim_name(call->operands[0])));
    json_put_at(claim, "metadata.namespace", json_from_text(call->namespace_name));
    if (!json_at(claim, "spec.accessModes"))
        json_put_at(claim, "spec.accessModes", json_pack("[s]", "ReadWriteOnce"));
    choose_class(call, claim);
    bool good = choose_size(call, claim, bytes) && choose_mount(call, claim, old->claim) &&
                claim_check(&call->client, claim, old->claim);
    return good ? json_incref(claim) : NULL;
}

/* 0 if the description has none. It is bounded, so that sums of it cannot overflow. */
static uint64_t stated(json_t *description, const char *key)
{
    return MIN((uint64_t)MAX(json_integer_at(description, key, 0), 0), UINT64_C(1) << 60);
}

static bool fill(struct stream *stream, int target, bool raw, json_t *description)
{
    uint32_t former = (uint32_t)stated(description, "sectorBytes");
    if (raw && former && former != raw_sector_bytes(target))
        warning(SECTORS_DIFFER, former, raw_sector_bytes(target));
    struct meter meter = meter_start("importing", stated(description, "dataBytes"));
    uint64_t device_bytes = 0;
    if (raw ? !raw_size(target, &device_bytes) ||
                  !stream_read_image(stream, target, device_bytes, &meter)
            : !stream_read_tree(stream, target, &meter))
        return false;
    show_progress("writing it to the disk");
    if ((raw ? fsync(target) : syncfs(target)) == 0)
        return true;
    fail("cannot write the new volume to its disk: %m");
    return false;
}

/* The old claim may have been bound or protected meanwhile. A volume on this node must be idle, as
 * for a move. */
static bool commit(struct invocation *call, struct link *link, json_t *claim, bool retain,
                   const char *old_uid)
{
    SUBJECT(old);
    if (old_uid && !check_name(call, object_name(claim), &old))
        return false;
    if (old.volume && !link_try_volume(link, subject_id(&old), READ_ALONE))
        return link_explain(link);
    json_t *replaces =
        old_uid ? json_pack("{s:s, s:s*}", "uid", old_uid, "volume", object_name(old.pv)) : NULL;
    if (!link_commit(
            link,
            json_pack("{s:O, s:b, s:o*}", "claim", claim, "retain", retain, "replaces", replaces),
            call->client.timeout))
        return false;
    if (old.pv)
        say("the former data is retained in the PersistentVolume %s", object_name(old.pv));
    return true;
}

int run_import(struct invocation *call)
{
    const char *file = option_text(call, "filename");
    uint64_t bytes = 0;
    if (option_given(call, "size") && !size_argument("--size", option_text(call, "size"), &bytes))
        return EXIT_FAILURE;
    AUTO_CLOSE int input = file && !text_equal(file, "-") ? open(file, O_RDONLY | O_CLOEXEC)
                                                          : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    if (input < 0)
        return fail("cannot read %s: %m", text_or(file, "standard input"));
    if (isatty(input))
        return usage_error(call, "a stream does not come from a terminal: give -f FILE, or a pipe; "
                                 "and leave out the -t of ssh and kubectl exec");
    /* The name is checked before any of the stream is read, since a pipe cannot be read twice. */
    SUBJECT(old);
    json_t *description = NULL;
    CLEANUP(stream_close)
    struct stream *stream = check_name(call, claim_name(call->operands[0]), &old)
                                ? stream_open(input, &description)
                                : NULL;
    json_auto_t *claim = stream ? new_claim(call, description, &old, bytes) : NULL;
    const struct tree_size size = {stated(description, "dataBytes"), stated(description, "inodes")};
    LINK(link);
    if (!claim || !link_open(&link, call, claim) ||
        !target_make(&link, claim, size, !option_given(call, "size")) ||
        !fill(stream, link.target, claim_is_raw(claim), description) ||
        !commit(call, &link, claim, json_true_at(description, "retain"), object_uid(old.claim)))
        return EXIT_FAILURE;
    json_auto_t *made = claim_from_operand(call);
    return made ? claim_settle(call, made, "imported") : EXIT_FAILURE;
}
