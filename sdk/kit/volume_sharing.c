/* The volume contract: storage that several nodes can reach. */
#include "volume_contract.h"

#include "support/base/json.h"

#define RACES 8

/* A specimen as a second node has it. */
struct visit {
    struct peer peer;
    struct specimen there;
};

/* Declare it after its specimen, so that the second node lets go before that is destroyed. */
#define VISIT(variable) CLEANUP(visit_end) struct visit variable = {0}
#define THERE(visit, step) STEP(peer_step(&(visit)->peer, step))

static void visit_end(struct visit *visit)
{
    if (visit->there.trial)
        specimen_detach_try(&visit->there);
    peer_close(&visit->peer);
}

/* The second node gets what a PersistentVolume holds, and nothing that the first one attached. */
static orlop_status visit_begin(struct visit *visit, struct specimen *specimen)
{
    STEP(specimen_obtain(specimen, SMALL));
    STEP(peer_open(&visit->peer, specimen->trial));
    visit->there = *specimen;
    visit->there.trial = &visit->peer.trial;
    return ORLOP_OK;
}

static orlop_status needs_sharing(struct trial *trial)
{
    ONLY_IF(trial, trial_reach(trial).scope != ORLOP_SCOPE_NODE, "its volumes stay on one node");
    return ORLOP_OK;
}

static orlop_status needs_publish(struct trial *trial)
{
    STEP(needs_sharing(trial));
    ONLY_IF(trial, HAS_SLOT(trial, volume, publish), "it has no publish");
    return ORLOP_OK;
}

static const char *node_of(const struct specimen *specimen)
{
    return specimen->trial->volume->runtime.node_name;
}

/* These are calls that one node's agent makes about another node. */

static orlop_status publish_for(struct specimen *caller, const char *node, uint32_t flags)
{
    const struct orlop_access access = {sizeof(access), flags, node};
    struct orlop_grant grant = {.size = sizeof(grant)};
    return CALL(caller->trial, volume, publish, &caller->volume, &access, &grant);
}

static orlop_status unpublish_for(struct specimen *caller, const char *node)
{
    const struct orlop_access access = {sizeof(access), 0, node};
    return CALL(caller->trial, volume, unpublish, &caller->volume, &access);
}

static orlop_status fence_for(struct specimen *caller, const char *node)
{
    const struct orlop_access access = {sizeof(access), 0, node};
    return CALL(caller->trial, volume, fence, &caller->volume, &access);
}

static orlop_status withdraw_for(struct specimen *caller, const char *node)
{
    struct trial *trial = caller->trial;
    orlop_status status = HAS_SLOT(trial, volume, fence) ? fence_for(caller, node) : ORLOP_OK;
    if (status != ORLOP_UNSUPPORTED)
        EXPECT(trial, ORLOP_OK, "fence of a node that has no access", status);
    return trial_expect(trial, ORLOP_OK, "unpublish of a node that has no access",
                        unpublish_for(caller, node));
}

static json_t *reach_as_json(struct trial *trial)
{
    const struct orlop_reach reach = trial_reach(trial);
    return json_pack("[I, I, o]", (json_int_t)reach.scope, (json_int_t)reach.modes,
                     json_from_pairs(reach.topology));
}

static orlop_status has_what_scope_needs(struct trial *trial, const struct orlop_reach *reach)
{
    const struct orlop_volume_ops *ops = &trial->volume->plugin->volume;
    if (reach->scope == ORLOP_SCOPE_NODE) {
        REQUIRE(trial, !reach->modes, "it gives modes for several nodes, but the scope of one");
        return ORLOP_OK;
    }
    REQUIRE(trial, reach->scope == ORLOP_SCOPE_TOPOLOGY || reach->scope == ORLOP_SCOPE_CLUSTER,
            "%u is no scope: use an ORLOP_SCOPE_ constant", reach->scope);
    REQUIRE(trial,
            reach->scope != ORLOP_SCOPE_TOPOLOGY || (reach->topology && reach->topology->key),
            "ORLOP_SCOPE_TOPOLOGY needs a topology");
    REQUIRE(trial, ops->adopt, "volumes that several nodes reach need adopt");
    REQUIRE(trial,
            ops->form != ORLOP_FORM_DEVICE || ops->stage || !ops->create ||
                (ops->flags & ORLOP_POOL_REMEMBERS_USE),
            "without ORLOP_POOL_REMEMBERS_USE, no node can tell whether it may format a volume");
    return ORLOP_OK;
}

orlop_status reach_is_consistent(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, reach), "it has no reach");
    const struct orlop_reach reach = trial_reach(trial);
    STEP(has_what_scope_needs(trial, &reach));
    json_auto_t *first = reach_as_json(trial);
    for (int round = 0; round < 2; round++) {
        json_auto_t *again = reach_as_json(trial);
        REQUIRE(trial, json_equal(first, again), "reach gave two answers");
        STEP(trial_restart(trial));
    }
    CLEANUP(peer_close) struct peer peer = {0};
    STEP(peer_open(&peer, trial));
    const struct orlop_reach other = trial_reach(&peer.trial);
    REQUIRE(trial, other.scope == reach.scope && other.modes == reach.modes,
            "reach gives another scope or other modes on a second node");
    return ORLOP_OK;
}

/* Writes data that differs from all before it, which `reader` is to find. */
static orlop_status write_anew(struct specimen *writer, struct specimen *reader)
{
    reader->seed = ++writer->seed;
    return specimen_write(writer, writer->result.bytes);
}

static orlop_status is_known(struct specimen *specimen)
{
    struct trial *trial = specimen->trial;
    struct orlop_volume_result adopted;
    REQUIRE(trial, HAS_SLOT(trial, volume, adopt), "volumes that several nodes reach need adopt");
    EXPECT(trial, ORLOP_OK, "adopt", specimen_adopt_try(trial, specimen->volume.handle, &adopted));
    REQUIRE(trial, !(adopted.flags & ORLOP_VOLUME_MAY_FORMAT), "adopt offers data for formatting");
    return is_listed(specimen, 1);
}

orlop_status moves_with_its_data(struct trial *trial)
{
    STEP(needs_sharing(trial));
    SPECIMEN(one, trial);
    VISIT(visit);
    STEP(visit_begin(&visit, &one));
    STEP(give_data(&one));
    STEP(specimen_detach(&one));
    THERE(&visit, is_known(&visit.there));
    THERE(&visit, still_has_data(&visit.there));
    THERE(&visit, write_anew(&visit.there, &one));
    THERE(&visit, specimen_detach(&visit.there));
    STEP(still_has_data(&one));
    STEP(specimen_detach(&one));
    /* The node that made it may be gone by the time that it is deleted. */
    THERE(&visit, specimen_destroy(&visit.there));
    return is_listed(&one, 0);
}

static orlop_status use_together(struct visit *visit, struct specimen *one, uint32_t access)
{
    one->access = visit->there.access = access;
    STEP(still_has_data(one));
    THERE(visit, still_has_data(&visit->there));
    if (!(access & ORLOP_ACCESS_READ_ONLY)) {
        STEP(write_anew(one, &visit->there));
        THERE(visit, specimen_verify(&visit->there, one->result.bytes));
        THERE(visit, write_anew(&visit->there, one));
        STEP(specimen_verify(one, one->result.bytes));
    }
    STEP(specimen_detach(one));
    THERE(visit, specimen_verify(&visit->there, one->result.bytes));
    if (HAS_SLOT(one->trial, volume, publish))
        EXPECT(one->trial, ORLOP_IN_USE, "publish for one node alone, while another shares it",
               publish_for(one, node_of(one), 0));
    return peer_step(&visit->peer, specimen_detach(&visit->there));
}

orlop_status serves_its_modes(struct trial *trial)
{
    STEP(needs_sharing(trial));
    uint32_t modes = trial_reach(trial).modes;
    ONLY_IF(trial, modes, "it serves one node at a time");
    SPECIMEN(one, trial);
    VISIT(visit);
    STEP(visit_begin(&visit, &one));
    STEP(give_data(&one));
    STEP(specimen_detach(&one));
    if (modes & ORLOP_MODE_MANY_READERS)
        STEP(use_together(&visit, &one, ORLOP_ACCESS_SHARED | ORLOP_ACCESS_READ_ONLY));
    return modes & ORLOP_MODE_MANY_WRITERS ? use_together(&visit, &one, ORLOP_ACCESS_SHARED)
                                           : ORLOP_OK;
}

static orlop_status is_refused(struct specimen *specimen, const char *holder)
{
    struct trial *trial = specimen->trial;
    for (uint32_t flags = 0; flags <= ORLOP_ACCESS_SHARED; flags++) {
        EXPECT(trial, ORLOP_IN_USE, "publish of a volume that another node has",
               publish_for(specimen, node_of(specimen), flags));
        REQUIRE(trial, strstr(trial->call.error.text, holder),
                "publish does not name the holder, %s: %s", holder, trial->call.error.text);
    }
    return ORLOP_OK;
}

/* A member that has a specimen keeps it only if it wins. */
static orlop_status compete(struct trial *trial)
{
    if (!trial->specimen)
        return ORLOP_OK;
    struct specimen own = *trial->specimen;
    own.trial = trial;
    orlop_status status = publish_for(&own, node_of(&own), 0);
    if (status != ORLOP_IN_USE)
        return trial_expect(trial, ORLOP_OK, "publish beside another", status);
    trial->specimen = NULL;
    return ORLOP_OK;
}

static orlop_status one_of_two_wins(struct specimen *one, struct specimen *there)
{
    CLEANUP(team_clear) struct team team;
    team_init(&team, one->trial);
    team.members[0].specimen = one;
    team.members[1].specimen = there;
    team.members[1].volume = there->trial->volume;
    STEP(team_run(&team, compete));
    const struct specimen *first = team.members[0].specimen;
    REQUIRE(one->trial, !first != !team.members[1].specimen,
            "of two nodes that were published to at once, %s got the volume",
            first ? "both" : "neither");
    return trial_expect(one->trial, ORLOP_OK, "unpublish",
                        unpublish_for(one, node_of(first ? one : there)));
}

orlop_status publish_is_exclusive(struct trial *trial)
{
    STEP(needs_publish(trial));
    SPECIMEN(one, trial);
    VISIT(visit);
    STEP(visit_begin(&visit, &one));
    EXPECT(trial, ORLOP_OK, "publish", specimen_publish_try(&one));
    json_auto_t *grant = json_from_pairs(one.volume.grant);
    THERE(&visit, is_refused(&visit.there, node_of(&one)));
    /* As after a change of leader. */
    THERE(&visit, trial_expect(&visit.peer.trial, ORLOP_OK, "a repeated publish",
                               publish_for(&visit.there, node_of(&one), 0)));
    STEP(trial_restart(trial));
    STEP(give_data(&one));
    json_auto_t *again = json_from_pairs(one.volume.grant);
    REQUIRE(trial, json_equal(grant, again), "a repeated publish gave another grant");
    STEP(specimen_detach(&one));
    THERE(&visit, still_has_data(&visit.there));
    STEP(is_refused(&one, node_of(&visit.there)));
    THERE(&visit, specimen_detach(&visit.there));
    for (int round = 0; round < RACES; round++)
        STEP(one_of_two_wins(&one, &visit.there));
    return ORLOP_OK;
}

orlop_status withdrawal_repeats(struct trial *trial)
{
    STEP(needs_publish(trial));
    SPECIMEN(one, trial);
    VISIT(visit);
    STEP(visit_begin(&visit, &one));
    STEP(withdraw_for(&one, node_of(&one)));
    STEP(give_data(&one));
    for (int round = 0; round < 2; round++) {
        STEP(withdraw_for(&one, node_of(&visit.there)));
        STEP(withdraw_for(&one, "no-such-node"));
    }
    STEP(write_anew(&one, &visit.there));
    THERE(&visit, is_refused(&visit.there, node_of(&one)));
    STEP(specimen_detach(&one));
    STEP(still_has_data(&one));
    if (!HAS_SLOT(trial, volume, create))
        return ORLOP_OK;
    STEP(specimen_destroy(&one));
    EXPECT(trial, ORLOP_NOT_FOUND, "publish of a missing volume",
           publish_for(&one, node_of(&one), 0));
    return withdraw_for(&one, node_of(&one));
}

/* Whether the write fails is of no account: only the storage can say whether it landed. */
static void write_regardless(const struct specimen *fenced)
{
    struct specimen stray = *fenced;
    stray.seed = ~stray.seed;
    trace_activity(stray.trial->terms->trace, stray.trial->number, "a fenced node's write");
    specimen_write(&stray, stray.result.bytes);
    trace_activity(stray.trial->terms->trace, stray.trial->number, NULL);
}

static orlop_status is_unharmed(struct trial *trial, struct specimen *reader, const char *when)
{
    orlop_status status = specimen_verify(reader, reader->result.bytes);
    const struct error cause = reader->trial->error;
    REQUIRE(trial, status == ORLOP_OK, "a fenced node wrote %s, and then %s", when, cause.text);
    return ORLOP_OK;
}

static orlop_status stays_dead(struct specimen *fenced)
{
    struct trial *trial = fenced->trial;
    EXPECT(trial, ORLOP_OK, "publish after a fence", specimen_publish_try(fenced));
    write_regardless(fenced);
    struct specimen revived = *fenced;
    orlop_status attached = specimen_attach_try(&revived);
    write_regardless(fenced);
    STEP(specimen_detach(fenced));
    STEP(specimen_attach(fenced));
    STEP(is_unharmed(trial, fenced, "through its old attachment once it was published to again"));
    REQUIRE(trial, attached != ORLOP_OK, "attach succeeded on a fenced node that had not detached");
    return ORLOP_OK;
}

orlop_status fence_stops_writes(struct trial *trial)
{
    STEP(needs_publish(trial));
    ONLY_IF(trial, HAS_SLOT(trial, volume, fence), "it has no fence");
    SPECIMEN(one, trial);
    VISIT(visit);
    struct specimen *there = &visit.there;
    STEP(visit_begin(&visit, &one));
    STEP(give_data(&one));
    orlop_status status = fence_for(there, node_of(&one));
    ONLY_IF(trial, status != ORLOP_UNSUPPORTED, "it cannot fence this volume");
    THERE(&visit, trial_expect(there->trial, ORLOP_OK, "fence", status));
    write_regardless(&one);
    THERE(&visit, withdraw_for(there, node_of(&one)));
    THERE(&visit, specimen_attach(there));
    STEP(is_unharmed(trial, there, "just after fence had returned"));
    THERE(&visit, write_anew(there, &one));
    write_regardless(&one);
    STEP(is_unharmed(trial, there, "while another had the volume"));
    THERE(&visit, specimen_detach(there));
    return stays_dead(&one);
}
