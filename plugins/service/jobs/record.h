/* A pod's folder, which is all that the service and the pod's supervisor share.
 *
 *   pod.json     What to run. The service writes it before it starts the supervisor.
 *   status.json  The supervisor writes it, durably, before it runs anything and at each change.
 *   socket       Takes connections for exactly as long as a supervisor lives. The supervisor sends
 *                a byte after each change of the status, and the service sends the orders below.
 *   log-OFFSET   The output from that offset on. At most two are kept.
 */
#ifndef JOBS_RECORD_H
#define JOBS_RECORD_H

#include "support/base/json.h"

#define RECORD_VERSION 1
#define RECORD_POD "pod.json"
#define RECORD_STATUS "status.json"
#define RECORD_SOCKET "socket"
#define RECORD_LOG_PREFIX "log-"
#define RECORD_LARGEST (8 * MIB)

/* The supervisor inherits the listening socket here. */
#define SUPERVISOR_SOCKET_FD 3

/* End the pod as a failure; end it as if it had not run; abort it in so many milliseconds, or
 * never if that is negative. */
#define ORDER_ABORT "abort"
#define ORDER_WITHDRAW "withdraw"
#define ORDER_DEADLINE "deadline "

/* The service's pods are also pending, before they have a record. */
enum pod_phase {
    POD_PENDING,
    POD_RUNNING,
    POD_SUCCEEDED,
    POD_FAILED,
    POD_WITHDRAWN
};

struct pod_status {
    enum pod_phase phase;
    /* Its completion index, or -1. */
    int64_t index;
    /* How often containers have failed. */
    int64_t failures;
    int64_t finished_at;
    /* Of the last container that failed; as a shell would give it. */
    int exit_code;
    char message[512];
};

static inline bool pod_phase_is_final(enum pod_phase phase)
{
    return phase != POD_PENDING && phase != POD_RUNNING;
}

const char *pod_phase_name(enum pod_phase phase);

/* False with errno set: ENOENT if the pod never started, EBADMSG if the file is damaged, and
 * EPROTONOSUPPORT if a newer orlop wrote it. */
bool record_read_status(int folder_fd, struct pod_status *status);
bool record_write_status(int folder_fd, const struct pod_status *status);

struct log_extent {
    /* Where the older and the newer file start, which is the same if there is only one. */
    int64_t start;
    int64_t middle;
    int64_t end;
};

struct log_name {
    char text[32];
};

struct log_name record_log_name(int64_t offset);
/* All 0 if there is no log. */
struct log_extent record_log_extent(int folder_fd);

/* Removes all that it can of a folder, but nothing in another mount. True if it is gone. */
bool remove_tree(int parent_fd, const char *name);

#endif
