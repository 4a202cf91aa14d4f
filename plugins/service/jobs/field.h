#ifndef JOBS_FIELD_H
#define JOBS_FIELD_H

#include <jansson.h>
#include <stdbool.h>

/* The allocated value of a fieldRef's fieldPath, or NULL if pods here have no such field. */
char *pod_field(json_t *pod, const char *path);
/* Whether any container of a pod's spec may write to this one of its volumes. */
bool pod_writes_to(json_t *spec, json_t *volume);

#endif
