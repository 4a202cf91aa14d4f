/* The agent as a library. Link with -lorlop.
 *
 * An agent belongs to one thread at a time, its loop thread, which is at first the one that made
 * it. These functions and <orlop/api.h> are for that thread alone, unless they say "from any
 * thread"; <orlop/blocking.h> has requests for any thread. To hand the agent over, stop using it,
 * and have the other thread call orlop_agent_run(), orlop_agent_dispatch() or orlop_agent_free(),
 * after any of those that was running has returned.
 *
 * The library installs no signal handler and prints nothing. Stopping or freeing an agent unmounts
 * nothing.
 */
#ifndef ORLOP_AGENT_H
#define ORLOP_AGENT_H

#include <orlop/api.h>

#ifdef __cplusplus
extern "C" {
#endif

struct orlop_agent;

/* Called from any thread, one call at a time. */
typedef void orlop_log_fn(void *data, int32_t level, const char *source, const char *message);
typedef void orlop_agent_fn(void *data);

/* These two are for any thread, and their text is static. */
ORLOP_EXPORT const char *orlop_version(void);
/* A few words in lower case, such as "not found"; never NULL. Since level 2. */
ORLOP_EXPORT const char *orlop_status_text(orlop_status status);

/* NULL if memory or descriptors ran out. `log` may be NULL. */
ORLOP_EXPORT struct orlop_agent *orlop_agent_new(orlop_log_fn *log, void *data);
/* Takes NULL. Waits a few seconds for running calls, then abandons those that hang. Not from one of
 * the agent's callbacks. */
ORLOP_EXPORT void orlop_agent_free(struct orlop_agent *agent);
/* Why the last of these functions failed. */
ORLOP_EXPORT const char *orlop_agent_error(const struct orlop_agent *agent);

/* Configuration comes in layers, and the later wins. A file is followed by the files that end in
 * .conf in the conf.d beside it. NULL means the installed file, which need not exist. */
ORLOP_EXPORT orlop_status orlop_agent_load_file(struct orlop_agent *agent, const char *path);
ORLOP_EXPORT orlop_status orlop_agent_load_text(struct orlop_agent *agent, const char *text);
ORLOP_EXPORT orlop_status orlop_agent_set(struct orlop_agent *agent, const char *key,
                                          const char *value);
/* Sets `socket` to where the orlop command looks by default. */
ORLOP_EXPORT orlop_status orlop_agent_use_installed_socket(struct orlop_agent *agent);
/* Adds a compiled-in plugin, whose descriptor must outlive the agent. It hides a file of the same
 * name. */
ORLOP_EXPORT orlop_status orlop_agent_add_plugin(struct orlop_agent *agent,
                                                 const struct orlop_plugin *plugin);

/* Loads the plugins and checks every setting, changing nothing on the host. */
ORLOP_EXPORT orlop_status orlop_agent_check(struct orlop_agent *agent);
/* Checks, locks the state folder, starts the plugins and listens. A plugin that the configuration
 * does not name is left out if it fails the check. `ready` may be NULL; it is called once, from the
 * loop, when the objects have synced and each recorded mount was tried. */
ORLOP_EXPORT orlop_status orlop_agent_start(struct orlop_agent *agent, orlop_agent_fn *ready,
                                            void *data);
/* The API, for a started agent; NULL on failure. The name is spelt like a plugin's, and no plugin
 * has it. Use the same on every run: it owns volumes and consumers. */
ORLOP_EXPORT const struct orlop_client *orlop_agent_client(struct orlop_agent *agent,
                                                           const char *name);

/* One of the core's settings as it was when the agent was checked or started, or NULL. */
ORLOP_EXPORT const char *orlop_agent_get(const struct orlop_agent *agent, const char *key);
/* Takes from `fresh`, an agent that is configured and not started, the settings that can change
 * while running. ORLOP_UNSUPPORTED: it did, and the error names others that differ. After any
 * other failure nothing has changed. `fresh` stays yours to free. */
ORLOP_EXPORT orlop_status orlop_agent_reload(struct orlop_agent *agent, struct orlop_agent *fresh);

/* Runs the loop until orlop_agent_stop(). */
ORLOP_EXPORT orlop_status orlop_agent_run(struct orlop_agent *agent);
/* To run it from your own loop instead: call orlop_agent_dispatch() whenever this descriptor is
 * readable. It is the agent's to close; -1 on failure. */
ORLOP_EXPORT int32_t orlop_agent_fd(struct orlop_agent *agent);
/* Does what is due, without blocking. ORLOP_CANCELLED after orlop_agent_stop(). */
ORLOP_EXPORT orlop_status orlop_agent_dispatch(struct orlop_agent *agent);
/* From any thread, or from a signal handler, until orlop_agent_free(). */
ORLOP_EXPORT void orlop_agent_stop(struct orlop_agent *agent);
/* From any thread, between orlop_agent_start() and orlop_agent_free(): has the loop thread call
 * `function`. A failure leaves no message. */
ORLOP_EXPORT orlop_status orlop_agent_post(struct orlop_agent *agent, orlop_agent_fn *function,
                                           void *data);

#ifdef __cplusplus
}
#endif

#endif
