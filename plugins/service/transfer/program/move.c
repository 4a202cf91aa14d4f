#include "claims.h"
#include "mirror.h"
#include "program.h"
#include "raw.h"
#include "support/base/owner.h"
#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <poll.h>

/* Passes follow each other until one has this little to copy, or no longer halves it. */
#define LITTLE_BYTES (64 * MIB)
#define LOOK_MILLISECONDS 100
/* While it waits for the volume, it rests at least this long between passes. */
#define LEAST_REST (5 * ORLOP_SECOND)

struct move {
    struct invocation *call;
    struct subject subject;
    /* The claim to be made, whose size the target has. */
    json_t *claim;
    struct link link;
    struct mirror mirror;
    /* How much the last pass copied, and how long it took. */
    uint64_t copied_bytes;
    int64_t pass_time;
    /* Why the volume was last found busy, or NULL. */
    char *busy;
};

static void move_clear(struct move *move)
{
    link_close(&move->link);
    subject_clear(&move->subject);
    json_decref(move->claim);
    free(move->mirror.verified.items);
    free(move->mirror.shortage);
    free(move->busy);
}

static int plan(struct move *move)
{
    struct invocation *call = move->call;
    const struct subject *subject = &move->subject;
    const char *class = text_or(option_text(call, "class"), object_class(subject->claim));
    const char *name = object_name(subject->claim);
    uint64_t present = subject_bytes(subject);
    uint64_t bytes = present;
    if (option_given(call, "size") && !size_argument("--size", option_text(call, "size"), &bytes))
        return EXIT_FAILURE;
    if (text_equal(class, object_class(subject->claim)) && bytes > present) {
        fail("%s can get larger where it is", name);
        hint("run \"orlop grow %s %s\"", name_arguments(subject->claim).text,
             option_text(call, "size"));
        return EXIT_FAILURE;
    }
    if (text_equal(class, object_class(subject->claim)) && bytes == present) {
        say("%s has that class and size already", object_label(subject->claim).text);
        return EXIT_SUCCESS;
    }
    if (claim_is_raw(subject->claim) && bytes < present)
        return fail("a raw volume cannot be made smaller, and %s has %s", name,
                    quantity_format((int64_t)present).text);
    json_auto_t *claim = claim_settings(subject->claim, true);
    json_put_at(claim, "spec.storageClassName", json_from_text(class));
    claim_set_size(claim, bytes);
    if (!subject_can_be_replaced(&call->client, subject) ||
        !claim_check(&call->client, claim, subject->claim))
        return EXIT_FAILURE;
    move->claim = json_incref(claim);
    return EXIT_SUCCESS;
}

/* The claim may have got new settings meanwhile, or have grown. */
static bool look_again(struct move *move)
{
    SUBJECT(now);
    if (!subject_find(move->call, &now))
        return false;
    if (!text_equal(object_uid(now.claim), object_uid(move->subject.claim)) ||
        object_is_deleting(now.claim)) {
        fail("%s was deleted meanwhile", object_name(now.claim));
        return false;
    }
    uint64_t bytes = object_bytes(move->claim, CLAIM_REQUEST);
    bool follows = !option_given(move->call, "size") || claim_is_raw(now.claim);
    bool grows = follows && subject_bytes(&now) > bytes;
    json_auto_t *former = move->claim;
    move->claim = claim_settings(now.claim, true);
    json_put_at(move->claim, "spec.storageClassName", json_string(object_class(former)));
    claim_set_size(move->claim, grows ? subject_bytes(&now) : bytes);
    subject_clear(&move->subject);
    move->subject = (struct subject){TAKE(now.claim), TAKE(now.pv), TAKE(now.volume)};
    return !grows || link_write(&move->link, move->claim);
}

static bool copy(struct move *move, bool is_last)
{
    const struct link *link = &move->link;
    int64_t began = clock_monotonic();
    bool copied = false;
    if (claim_is_raw(move->claim)) {
        copied = raw_mirror(link->source, link->target,
                            is_last ? "copying the rest" : "copying ahead", &move->copied_bytes);
    } else {
        AUTO_FREE char *source_path = link_path(link, FILE_SOURCE);
        AUTO_FREE char *target_path = link_path(link, FILE_TARGET);
        move->mirror.source = link->source;
        move->mirror.target = link->target;
        move->mirror.source_path = source_path;
        move->mirror.target_path = target_path;
        move->mirror.is_last = is_last;
        copied = mirror_pass(&move->mirror);
        move->copied_bytes = move->mirror.pending_bytes;
    }
    move->pass_time = clock_monotonic() - began;
    return copied;
}

static bool read_beside(struct move *move)
{
    return link_try_volume(&move->link, subject_id(&move->subject), READ_BESIDE) ||
           link_explain(&move->link);
}

/* The volume may outgrow the target during a pass. Afterwards it lets go of the volume, so that a
 * pod can. */
static bool copy_and_release(struct move *move)
{
    while (copy(move, false)) {
        uint64_t bytes = object_bytes(move->claim, CLAIM_REQUEST);
        if (!move->mirror.shortage)
            return link_release(&move->link);
        if (!look_again(move))
            return false;
        if (object_bytes(move->claim, CLAIM_REQUEST) == bytes)
            return mirror_explain_shortage(&move->mirror);
    }
    return false;
}

static bool copy_ahead(struct move *move)
{
    return look_again(move) && read_beside(move) && copy_and_release(move);
}

/* A partition table or a filesystem on a raw volume counts in its sectors. */
static bool check_sectors(const struct move *move)
{
    uint32_t former = raw_sector_bytes(move->link.source);
    uint32_t sector = raw_sector_bytes(move->link.target);
    if (former == sector)
        return true;
    fail(SECTORS_DIFFER, former, sector);
    hint("choose another class; or try it with export and import, which keep the old volume");
    return false;
}

static bool copy_most(struct move *move)
{
    struct tree_size size = {0};
    bool raw = claim_is_raw(move->claim);
    if (!read_beside(move) || (!raw && !tree_measure(move->link.source, &size)) ||
        !target_make(&move->link, move->claim, size, !option_given(move->call, "size")) ||
        (raw && !check_sectors(move)) || !copy_and_release(move))
        return false;
    /* A raw volume is read in full by every pass, so another would not shorten the last. */
    uint64_t before = UINT64_MAX;
    while (!raw && move->copied_bytes > LITTLE_BYTES && move->copied_bytes < before / 2) {
        before = move->copied_bytes;
        if (!copy_ahead(move))
            return false;
    }
    return true;
}

static void note_busy(struct move *move, const char *why)
{
    if (!move->busy) {
        warning("%s is copied ahead, and must be idle for the last pass: %s",
                object_name(move->subject.claim), why);
        hint("the move goes on as soon as it is; Ctrl-C calls it off");
    }
    free(move->busy);
    move->busy = must(strdup(why));
    show_progress("waiting until it is idle");
}

/* Looks for processes first, since an attempt that fails takes the mount away for a moment. */
static bool is_held(struct move *move)
{
    AUTO_FREE char *why = subject_holders(&move->call->client, &move->subject);
    if (why)
        note_busy(move, why);
    return why;
}

/* On a terminal it waits for as long as it takes, so that hours of copying are not thrown away. */
static bool await_idleness(struct move *move)
{
    bool is_patient = isatty(STDERR_FILENO) && !option_given(move->call, "timeout");
    int64_t deadline = is_patient ? 0 : client_deadline(&move->call->client);
    int64_t next_pass = clock_monotonic() + MAX(LEAST_REST, move->pass_time);
    for (unsigned refusals = 0;;) {
        int64_t pause = LOOK_MILLISECONDS * ORLOP_MILLISECOND;
        if (!is_held(move)) {
            if (link_try_volume(&move->link, subject_id(&move->subject), READ_ALONE))
                return true;
            if (!move->link.busy)
                return link_explain(&move->link);
            note_busy(move, move->link.refusal);
            pause = backoff_delay(++refusals, pause, ORLOP_SECOND);
        }
        if (deadline && clock_monotonic() > deadline) {
            fail("%s is busy: %s", object_name(move->subject.claim), move->busy);
            hint("stop that and move it again; --timeout waits longer");
            return false;
        }
        poll(NULL, 0, (int)(pause / ORLOP_MILLISECOND));
        if (clock_monotonic() < next_pass)
            continue;
        if (!copy_ahead(move))
            return false;
        next_pass = clock_monotonic() + MAX(LEAST_REST, move->pass_time);
    }
}

/* A mount's owner and mode are applied once to each volume. What has been changed since then must
 * not be undone on the new one. */
static void note_root(const struct move *move)
{
    json_t *annotations = json_at(move->claim, "metadata.annotations");
    const char *owner = json_text_of(annotations, ANNOTATION_MOUNT_OWNER);
    const char *mode = json_text_of(annotations, ANNOTATION_MOUNT_MODE);
    struct stat root;
    if (!object_annotation(move->claim, ANNOTATION_MOUNT_PATH) ||
        fstat(move->link.source, &root) < 0)
        return;
    struct owner asked;
    if (!text_empty(owner) &&
        (!owner_read(owner, &asked) || (asked.has_user && asked.user != root.st_uid) ||
         (asked.has_group && asked.group != root.st_gid)))
        json_object_set_new(annotations, ANNOTATION_MOUNT_OWNER,
                            json_sprintf("%u:%u", root.st_uid, root.st_gid));
    if (!text_empty(mode) && strtoul(mode, NULL, 8) != (root.st_mode & 07777))
        json_object_set_new(annotations, ANNOTATION_MOUNT_MODE,
                            json_sprintf("%04o", root.st_mode & 07777));
}

/* Storage that was adopted is not orlop's to destroy. */
static bool commit(struct move *move)
{
    const struct subject *old = &move->subject;
    bool is_ours = object_annotation(old->pv, ANNOTATION_PROVISIONED_BY);
    note_root(move);
    json_t *request =
        json_pack("{s:O, s:b, s:{s:s, s:s, s:b, s:b}}", "claim", move->claim, "retain",
                  subject_is_retained(old), "replaces", "uid", object_uid(old->claim), "volume",
                  object_name(old->pv), "moved", true, "destroy", is_ours);
    if (!link_commit(&move->link, request, move->call->client.timeout))
        return false;
    if (!is_ours)
        say("the storage that it had adopted is left as it is, in the PersistentVolume %s",
            object_name(old->pv));
    return true;
}

int run_move(struct invocation *call)
{
    if (!option_given(call, "class") && !option_given(call, "size"))
        return usage_error(call, "say where to: give --class, --size or both");
    CLEANUP(move_clear)
    struct move move = {.call = call, .link = {.lifeline = -1, .source = -1, .target = -1}};
    int status = subject_find(call, &move.subject) ? plan(&move) : EXIT_FAILURE;
    if (!move.claim)
        return status;
    if (!link_open(&move.link, call, move.claim))
        return EXIT_FAILURE;
    if (!copy_most(&move) || !await_idleness(&move) || !look_again(&move) || !copy(&move, true)) {
        hint("%s is not moved, and its data is as it was", object_name(move.subject.claim));
        return EXIT_FAILURE;
    }
    json_auto_t *made = commit(&move) ? claim_from_operand(call) : NULL;
    AUTO_FREE char *done = must(text_format("moved to the class %s", object_class(move.claim)));
    return made ? claim_settle(call, made, done) : EXIT_FAILURE;
}
