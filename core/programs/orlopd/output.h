/* What orlopd tells the world: its log, and its state to a service manager. */
#ifndef DAEMON_OUTPUT_H
#define DAEMON_OUTPUT_H

#include <orlop/agent.h>
#include <stdbool.h>

struct output {
    bool json;
};

/* Its data is a struct output. */
orlop_log_fn output_log;
/* Does nothing unless systemd, or its like, has asked to be told. */
void output_notify(const char *state);

#endif
