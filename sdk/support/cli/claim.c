#include "support/cli/claim.h"

#include "support/cli/names.h"
#include "support/cli/wait.h"
#include "support/kube/quantity.h"

const char *claim_name(const char *operand)
{
    return name_of_kind(operand, KIND_CLAIM);
}

json_t *claim_from_operand(struct invocation *call)
{
    return client_get(&call->client, KIND_CLAIM, call->namespace_name,
                      claim_name(call->operands[0]));
}

static void report(json_t *progress, const char *done)
{
    json_t *claim = json_at(progress, "claim");
    const char *path = object_annotation(claim, ANNOTATION_MOUNT_PATH);
    bool read_only = text_equal(object_annotation(claim, ANNOTATION_MOUNT_READ_ONLY), "true");
    AUTO_BUFFER struct buffer facts = {0};
    buffer_printf(&facts, "%s", quantity_approximate(object_bytes(claim, CLAIM_CAPACITY)).text);
    if (path)
        buffer_printf(&facts, ", mounted %sat %s", read_only ? "read-only " : "", path);
    if (json_is_false(json_at(progress, "volume.sizeEnforced")))
        buffer_printf(&facts, "; its size is not enforced");
    say("%s %s: %s", object_label(claim).text, done, buffer_text(&facts));
}

static int settle(struct invocation *call, json_t *claim, const char *done, bool mount_only)
{
    if (option_given(call, "no-wait")) {
        if (done)
            say("%s: the request is recorded", object_label(claim).text);
        return EXIT_SUCCESS;
    }
    json_auto_t *progress = mount_only ? wait_for_mount(call, claim) : wait_for_claim(call, claim);
    if (!progress)
        return EXIT_FAILURE;
    const char *message = text_or(json_text_of(progress, "message"), "");
    bool ready = progress_is(progress, "Ready");
    bool unhealthy = progress_is(progress, "Unhealthy");
    /* Unmounting is how a broken volume is mended, so an unmount succeeds despite bad health. */
    bool unmounted = mount_only && !object_annotation(claim, ANNOTATION_MOUNT_PATH);
    if (unhealthy && json_true_at(progress, "volume.health.broken") && !unmounted)
        return fail("%s: %s", object_label(claim).text, message);
    if (done && (ready || unhealthy || mount_only))
        report(progress, done);
    if (unhealthy)
        warning("%s: %s", object_label(claim).text, message);
    else if (!ready)
        say("%s: %s", object_label(claim).text, message);
    return EXIT_SUCCESS;
}

int claim_settle(struct invocation *call, json_t *claim, const char *done)
{
    return settle(call, claim, done, false);
}

bool claim_renew(struct invocation *call, json_t *before, json_t *after)
{
    return !text_equal(object_version(before), object_version(after)) ||
           ask_again(&call->client, after);
}

int claim_remount(struct invocation *call, json_t *claim, json_t *annotations, const char *done)
{
    json_auto_t *patch = json_pack("{s:{s:O}}", "metadata", "annotations", annotations);
    json_auto_t *patched =
        client_patch(&call->client, KIND_CLAIM, object_namespace(claim), object_name(claim), patch);
    return patched && claim_renew(call, claim, patched) ? settle(call, patched, done, true)
                                                        : EXIT_FAILURE;
}
