/* The input is a label selector, and also what `wait --for` takes. */
#include "fuzz.h"

#include "programs/orlop/criterion.h"
#include "support/schema/selector.h"

/* A new object that has "found" at the end of these steps. NULL if that would be huge. */
static json_t *object_along(json_t *steps)
{
    json_t *value = json_string("found");
    for (size_t i = json_array_size(steps); value && i-- > 0;) {
        json_t *step = json_array_get(steps, i);
        json_t *outer = json_is_string(step) ? json_object() : json_array();
        for (json_int_t skipped = 0; skipped < MIN(json_integer_value(step), 100); skipped++)
            json_array_append_new(outer, json_null());
        if (json_is_string(step))
            json_object_set_new(outer, json_string_value(step), value);
        else
            json_array_append_new(outer, value);
        value = outer;
        if (json_integer_value(step) > 100)
            json_decref(TAKE(value));
    }
    return value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = input_text(data, size);
    json_auto_t *selector = selector_parse_labels(text);
    if (selector && json_array_size(json_at(selector, "matchExpressions")) == 0)
        REQUIRE(!text[strspn(text, " ")] && selector_object_matches(selector, NULL));

    AUTO_CRITERION struct criterion criterion;
    if (criterion_parse(text, &criterion) || criterion.type != CRITERION_FIELD)
        return 0;
    json_auto_t *object = object_along(criterion.steps);
    AUTO_FREE char *found = criterion_read(&criterion, object);
    REQUIRE(text_equal(found, object ? "found" : NULL));
    REQUIRE(criterion_is_met(&criterion, found) ==
            (found && (!criterion.value || text_equal(criterion.value, "found"))));
    return 0;
}
