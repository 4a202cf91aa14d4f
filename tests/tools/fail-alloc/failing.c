#include "failing.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

static struct failing current;
static size_t count;

bool failing_now(void)
{
    if (!current.number || ++count < current.number || (count > current.number && !current.lasting))
        return false;
    errno = ENOMEM;
    return true;
}

/* The linker's --wrap sends the program's calls to the __wrap_ symbols. */
#define WRAP(type, name, parameters, arguments)                                                    \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrapped_##name parameters __asm__("__wrap_" #name);                                       \
    type wrapped_##name parameters                                                                 \
    {                                                                                              \
        return failing_now() ? NULL : real_##name arguments;                                       \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t items, size_t size), (items, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(char *, strdup, (const char *text), (text))

bool failing_next(struct failing *turn)
{
    if (turn->number && !turn->reached)
        return false;
    turn->lasting = turn->number && !turn->lasting;
    turn->number += !turn->lasting;
    return true;
}

void failing_begin(const struct failing *turn)
{
    json_set_alloc_funcs(wrapped_malloc, free);
    current = *turn;
    count = 0;
}

bool failing_end(struct failing *turn)
{
    current.number = 0;
    turn->reached = count >= turn->number;
    return turn->reached;
}
