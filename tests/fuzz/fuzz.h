/* What the fuzz targets share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "support/base/text.h"

/* libFuzzer calls it with each input. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : property_fails(__FILE__, __LINE__, #condition))

static inline _Noreturn void property_fails(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

/* The bytes and a NUL, in an allocation with no room to spare, so that ASan sees a read past it. */
static inline char *input_text(const void *data, size_t size)
{
    char *text = malloc(size + 1);
    REQUIRE(text);
    memcpy(text, data, size);
    text[size] = '\0';
    return text;
}

/* For the choices that are not in the input. They follow from it, so a finding can be replayed. */
struct dice {
    uint64_t state;
};

static inline struct dice dice_for(const uint8_t *data, size_t size)
{
    struct dice dice = {size};
    for (size_t i = 0; i < size; i++)
        dice.state = dice.state * 131 + data[i];
    return dice;
}

/* From 0 to `sides` - 1. */
static inline int64_t roll(struct dice *dice, int64_t sides)
{
    dice->state = dice->state * UINT64_C(6364136223846793005) + 1;
    return (int64_t)(dice->state >> 24) % sides;
}

#endif
