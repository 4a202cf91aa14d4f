/* Writing Events. A repeat raises the count of the Event that was written before. */
#ifndef OBJECTS_EVENTS_H
#define OBJECTS_EVENTS_H

#include "objects/objects.h"

struct recorder {
    struct runtime *runtime;
    struct objects *objects;
    /* The latest events, oldest first. */
    struct map recent;
    int64_t last_serial;
    /* struct listener */
    struct map listeners;
};

void recorder_clear(struct recorder *recorder);
/* As orlop_api.event_watch. False if memory ran out. */
bool recorder_watch(struct recorder *recorder, orlop_event_fn *heard, void *data);
/* Best effort. */
void recorder_add(struct recorder *recorder, const struct orlop_event *event);
/* An event about an object, from the driver. `flags` are ORLOP_EVENT_*. */
void recorder_note(struct recorder *recorder, json_t *object, uint32_t flags, const char *reason,
                   const char *format, ...) ORLOP_PRINTF(5, 6);
/* The same for one that `ends` warnings, as in struct orlop_event. */
void recorder_note_end(struct recorder *recorder, json_t *object, uint32_t flags, const char *ends,
                       const char *reason, const char *format, ...) ORLOP_PRINTF(6, 7);

#endif
