/* What must hold of every plugin of a kind, on real storage. The contracts touch only volumes that
 * they made or were given, and remove them after a failure too. */
#ifndef KIT_CONTRACT_H
#define KIT_CONTRACT_H

#include "base/error.h"

struct contract_plugin {
    const char *file;
    const struct orlop_pair *settings;
    /* For a volume plugin: class parameters, and ORLOP_SPEC_*. */
    const struct orlop_pair *parameters;
    uint32_t spec_flags;
};

struct contract_terms {
    /* An empty folder, for the plugins' state and for mount points. */
    const char *scratch;
    struct contract_plugin volume;
    /* For a volume plugin that cannot create: the handle of storage that may be overwritten. */
    const char *existing;
    /* For the filesystem contract, whose devices come from `volume`. */
    struct contract_plugin filesystem;
    /* Of the filesystem if there is one, or else of the volume. NULL for one that is claimed. */
    const char *type;
    /* For the other contracts, which use neither `volume` nor `filesystem`. */
    struct contract_plugin plugin;
    /* For the schedule contract: ended by NULL. May be NULL. */
    const char *const *expressions;
    /* Where the shipped plugins are, for the contracts that load some of them too. */
    const char *shipped_dir;

    /* How long a call may take; 0 for the default. */
    int64_t call_timeout;
    /* The plugin's log goes to standard error. */
    bool verbose;
    /* May be NULL. */
    struct trace *trace;
};

#define CONTRACT_CALL_TIMEOUT (120 * ORLOP_SECOND)

struct trial;

/* A list of clauses ends with a NULL name. */
struct clause {
    const char *name;
    orlop_status (*check)(struct trial *trial);
};

/* For a plugin of any kind. */
extern const struct clause lifecycle_contract[];
extern const struct clause volume_contract[];
/* For a volume plugin that has the snapshot slots. */
extern const struct clause snapshot_contract[];
extern const struct clause filesystem_contract[];
extern const struct clause stats_contract[];
extern const struct clause schedule_contract[];
extern const struct clause service_contract[];
/* Destroys the volumes and snapshots that an earlier clause left in the trace. */
extern const struct clause sweep_clause;

/* ORLOP_OK if it holds, ORLOP_UNSUPPORTED if it concerns a slot that the plugin lacks. */
orlop_status clause_check(const struct clause *clause, const struct contract_terms *terms,
                          struct error *error);

#endif
