#include "notify.h"

#include "support/base/text.h"

static bool test_one(const struct orlop_invocation *call, const char *name)
{
    const char *path = call->format(call, ROUTE_TEST, call->escape(call, name));
    json_auto_t *reply = json_parse(call->request(call, "POST", path, "{}"));
    bool delivered = json_true_at(reply, "delivered");
    if (delivered)
        call->print(call, ORLOP_PRINT_LINE, "%s: the test was delivered", name);
    else if (reply)
        call->print(call, ORLOP_PRINT_ERROR, "%s: the test was not delivered: %s", name,
                    text_or(json_text_of(reply, "problem"), ""));
    return delivered;
}

static int32_t run(const struct orlop_invocation *call)
{
    if (!text_equal(call->operands[0], "test")) {
        call->print(call, ORLOP_PRINT_ERROR, "there is no \"notify %s\"; use \"orlop notify test\"",
                    call->operands[0]);
        return ORLOP_EXIT_USAGE;
    }
    json_auto_t *plugins = json_parse(call->request(call, "GET", "/orlop/v1/plugins", NULL));
    if (!plugins)
        return ORLOP_EXIT_FAILURE;
    const char *wanted = call->operands[1];
    size_t tested = 0;
    size_t delivered = 0;
    size_t index = 0;
    json_t *instance = NULL;
    json_array_foreach (json_at(plugins, "items"), index, instance) {
        const char *name = json_text_of(instance, "name");
        if (text_equal(json_text_of(instance, "plugin"), "notify") &&
            text_equal(json_text_of(instance, "state"), "running") &&
            (!wanted || text_equal(name, wanted))) {
            tested++;
            delivered += test_one(call, name);
        }
    }
    if (!tested)
        call->print(call, ORLOP_PRINT_ERROR,
                    "no such instance of notify is running; see \"orlop plugin list\"");
    return tested && delivered == tested ? ORLOP_EXIT_SUCCESS : ORLOP_EXIT_FAILURE;
}

const struct orlop_command command_notify = {
    .size = sizeof(command_notify),
    .name = "notify",
    .group = "The agent",
    .usage = "test [INSTANCE]",
    .summary = "Send a test to whoever is told of warnings",
    .example = "orlop notify test",
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
