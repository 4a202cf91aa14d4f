#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/cli/wait.h"
#include "support/kube/quantity.h"

#define MOST_ATTEMPTS 20

static bool largest_size(struct client *client, json_t *progress, uint64_t *bytes)
{
    const char *volume = json_text_at(progress, "volume.id");
    if (!volume) {
        fail("the volume is not on this node, so its room is not known here: give a size");
        return false;
    }
    json_auto_t *room =
        client_call(client, "GET", NULL, "/orlop/v1/room?volume=%s", url_text(volume).text);
    *bytes = (uint64_t)json_integer_at(room, "bytes", 0) +
             (uint64_t)json_integer_at(room, "availableBytes", 0);
    return room;
}

/* False on failure, having said why. */
static bool choose_target(struct invocation *call, json_t *claim, uint64_t *target)
{
    json_auto_t *progress = progress_now(&call->client, claim);
    if (!progress)
        return false;
    if (!object_in_phase(claim, "Bound")) {
        fail("%s has no volume to grow: %s", object_name(claim),
             text_or(json_text_of(progress, "message"), "it is not bound"));
        return false;
    }
    uint64_t capacity = object_bytes(claim, CLAIM_CAPACITY);
    if (text_equal(call->operands[1], "max")) {
        bool known = largest_size(&call->client, progress, target);
        *target = MAX(*target, capacity);
        return known;
    }
    /* "+SIZE" adds to a request that is under way, but not to one that has failed. */
    uint64_t coming = json_true_at(progress, "failed")
                          ? object_bytes(json_at(progress, "persistentVolume"), VOLUME_CAPACITY)
                          : object_bytes(claim, CLAIM_REQUEST);
    return growth_argument(call->operands[1], MAX(capacity, coming), target);
}

static int refuse_smaller(json_t *claim, uint64_t target)
{
    uint64_t capacity = object_bytes(claim, CLAIM_CAPACITY);
    if (target < capacity) {
        fail("%s is %s, and a volume cannot shrink to %s", object_name(claim),
             json_text_at(claim, CLAIM_CAPACITY), quantity_format((int64_t)target).text);
        hint("create a smaller one and copy the data to it; to add to this one, write +SIZE");
    } else {
        fail("%s is on its way to %s, and that request can be lowered but not withdrawn",
             object_name(claim), json_text_at(claim, CLAIM_REQUEST));
        hint("ask for a little more than it has, such as %s",
             quantity_format((int64_t)(capacity + MIB)).text);
    }
    return EXIT_FAILURE;
}

static int leave_unchanged(struct invocation *call, json_t *claim)
{
    int status = claim_settle(call, claim, "unchanged");
    if (text_equal(call->operands[1], "max"))
        hint("its pool or its disk has no more room for it: make room, or enlarge the disk");
    else
        hint("it has that size already");
    return status;
}

/* Sets `raced`, and says nothing, if the claim changed after it was read: automatic growth may
 * have asked for more. */
static int attempt(struct invocation *call, bool *raced)
{
    json_auto_t *claim = claim_from_operand(call);
    uint64_t target = 0;
    if (!claim || !choose_target(call, claim, &target))
        return EXIT_FAILURE;
    uint64_t capacity = object_bytes(claim, CLAIM_CAPACITY);
    if (target == capacity && object_bytes(claim, CLAIM_REQUEST) <= capacity)
        return leave_unchanged(call, claim);
    if (target <= capacity)
        return refuse_smaller(claim, target);

    json_auto_t *patch = object_guarded_patch(claim);
    json_put_at(patch, CLAIM_REQUEST, json_string(quantity_format((int64_t)target).text));
    AUTO_FREE char *object = object_path(claim);
    AUTO_FREE char *path = must(text_format("%s?preflight=true", object));
    struct http_request request = {"PATCH", path, patch, client_deadline(&call->client)};
    AUTO_REPLY struct http_reply reply = {0};
    bool answered = client_exchange(&call->client, &request, &reply);
    json_auto_t *patched = answered && reply.code < 300 ? json_parse(reply.body.text) : NULL;
    *raced = answered && reply.code == 409;
    if (!patched)
        return *raced ? EXIT_FAILURE : client_explain(&call->client, &reply);
    return claim_renew(call, claim, patched) ? claim_settle(call, patched, "grown") : EXIT_FAILURE;
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    for (int i = 0; i < MOST_ATTEMPTS; i++) {
        bool raced = false;
        int status = attempt(call, &raced);
        if (!raced)
            return status;
    }
    return fail("%s keeps being changed by something else: try again", call->operands[0]);
}

const struct orlop_command command_grow = {
    .size = sizeof(command_grow),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "grow",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM SIZE|+SIZE|+PERCENT%|max",
    .summary = "Make a volume larger, while it is in use",
    .example = "orlop grow data 2Gi\n"
               "orlop grow data +20%\n"
               "orlop grow disk max    # all of a disk that was enlarged from outside",
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
    .other_names = "enlarge expand extend resize",
};
