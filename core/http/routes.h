/* The core's own routes, which docs/api.md describes. A handler's data is the agent. */
#ifndef HTTP_ROUTES_H
#define HTTP_ROUTES_H

#include "agent/agent.h"
#include "http/http.h"

#define POOLS_PATH "/apis/" API_POOL "/" POOL_PLURAL

orlop_status routes_add(struct orlop_agent *agent);

orlop_route_fn route_objects;
orlop_route_fn route_progress;
orlop_route_fn route_doctor;
orlop_route_fn route_metrics;
orlop_route_fn route_pools;

/* The requests that wait for progress. */
struct progress_board *progress_new(struct orlop_agent *agent);
/* Answers those whose state has changed. */
void progress_refresh(struct progress_board *board);
/* Takes NULL. */
void progress_free(struct progress_board *board);

/* Whether a query such as ?watch=true is set. */
bool query_is_true(const struct orlop_http_request *request, const char *key);
bool query_is_dry_run(const struct orlop_http_request *request);

#endif
