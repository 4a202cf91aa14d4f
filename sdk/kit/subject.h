/* The plugins under trial, loaded and called as the agent does it. */
#ifndef KIT_SUBJECT_H
#define KIT_SUBJECT_H

#include "contract.h"
#include "trace.h"

#include "plugin/instance.h"

struct subject {
    const struct contract_terms *contract;
    const struct contract_plugin *terms;
    struct runtime runtime;
    struct plugin *plugin;
    struct instance *instance;
    /* With the defaults filled in. */
    json_t *parameters;
    struct orlop_pair *pairs;
    struct orlop_volume_spec spec;
    /* The first breach of a rule that holds in every call, whatever the clause is about. */
    atomic_bool breached;
    struct error breach;
};

/* One thread's way through a clause. */
struct trial {
    const struct contract_terms *terms;
    /* These two are running when the clause begins. */
    struct subject *volume;
    struct subject *filesystem;
    /* The terms' `plugin`, which is only loaded: the clause starts it. */
    union {
        struct subject *tested;
        struct subject *stats;
        struct subject *schedule;
    };
    /* Tells the threads' volumes and data apart. */
    unsigned number;
    /* The volume that the thread keeps from one team_run() to the next. */
    struct specimen *specimen;
    /* Holds the results of all its calls. */
    struct call call;
    struct error error;
};

/* What every call is given as its secrets. */
extern const struct orlop_pair contract_secrets[];

orlop_status subject_create(struct subject *subject, struct error *error);
orlop_status subject_start(struct subject *subject, struct error *error);
/* Stops and destroys the instance, if there is one. */
void subject_stop(struct subject *subject);
/* A breach, and true, if the text holds a secret. `where` completes "a secret appears in". */
bool subject_reveals(struct subject *subject, const char *text, const char *where);
/* An orlop_log_fn, whose data is the subject. */
void subject_log(void *data, int32_t level, const char *source, const char *message);

/* Starts each plugin. One that was running gets a new instance with the same state folder, and
 * loses what it kept in static variables. */
orlop_status trial_restart(struct trial *trial);

/* A second node: another instance of the volume plugin, with the same settings, but with a node
 * name, a state folder and static variables of its own. Zero it, or open it, before closing it. */
struct peer {
    struct trial *first;
    struct contract_terms terms;
    struct subject subject;
    struct trial trial;
};

orlop_status peer_open(struct peer *peer, struct trial *first);
void peer_close(struct peer *peer);
/* Makes the failure of a step in the peer's trial that of the first. */
orlop_status peer_step(struct peer *peer, orlop_status status);

/* What the volume plugin's `reach` says, or the default. */
struct orlop_reach trial_reach(struct trial *trial);

/* A trial for each of several threads. */
struct team {
    struct trial *leader;
    struct trial members[TRIAL_THREADS];
};

void team_init(struct team *team, struct trial *leader);
void team_clear(struct team *team);
/* Runs the function for all members at once, and waits for them. A failure is the leader's. */
orlop_status team_run(struct team *team, orlop_status (*check)(struct trial *trial));
/* One run of a new team. */
orlop_status trial_in_parallel(struct trial *trial, orlop_status (*check)(struct trial *trial));

/* For CALL. */
struct orlop_call *trial_enter(struct trial *trial, struct subject *subject, const char *slot);
orlop_status trial_leave(struct trial *trial, struct subject *subject, const char *slot,
                         orlop_status status);

#define HAS_SLOT(trial, kind, slot) ((trial)->kind->plugin->kind.slot != NULL)
#define CALL(trial, kind, slot, ...)                                                               \
    trial_leave((trial), (trial)->kind, #kind "." #slot,                                           \
                (trial)->kind->plugin->kind.slot(                                                  \
                    (trial)->kind->instance->data,                                                 \
                    trial_enter((trial), (trial)->kind, #kind "." #slot), __VA_ARGS__))

/* These return from the clause unless all is as it should be. */
#define STEP(step)                                                                                 \
    do {                                                                                           \
        orlop_status step_ = (step);                                                               \
        if (step_ != ORLOP_OK)                                                                     \
            return step_;                                                                          \
    } while (0)
#define REQUIRE(trial, condition, ...)                                                             \
    STEP((condition) ? ORLOP_OK : fail(&(trial)->error, ORLOP_FINAL, __VA_ARGS__))
#define EXPECT(trial, wanted, what, status) STEP(trial_expect(trial, wanted, what, status))
#define ONLY_IF(trial, condition, reason)                                                          \
    STEP((condition) ? ORLOP_OK : fail(&(trial)->error, ORLOP_UNSUPPORTED, reason))

orlop_status trial_expect(struct trial *trial, orlop_status wanted, const char *what,
                          orlop_status status);

/* Of a doctor: each must have text, and show no secret. */
orlop_status trial_check_findings(struct trial *trial, json_t *findings);

/* What is wrong with the figures, or NULL. */
const char *usage_fault(const struct orlop_usage *usage);

struct status_constant {
    char text[32];
};

/* As a plugin's source spells it: "ORLOP_NOT_FOUND". */
struct status_constant status_constant(orlop_status status);

#endif
