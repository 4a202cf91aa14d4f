#include "programs/orlop/command.h"

#include <linux/capability.h>
#include <sys/syscall.h>

static void add_finding(json_t *findings, const char *severity, const char *source, json_t *what,
                        const char *advice)
{
    json_array_append_new(findings, json_pack("{s:s, s:s, s:o, s:s?}", "severity", severity,
                                              "source", source, "what", what, "advice", advice));
}

static bool may_mount(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN));
}

/* What can be told with no agent to ask. */
static json_t *examine_alone(const struct client *client)
{
    json_t *findings = json_array();
    if (geteuid() != 0)
        add_finding(findings, "error", "privileges", json_string("this is not run as root"),
                    "orlopd needs root, and so does orlop to reach it: use sudo");
    else if (!may_mount())
        add_finding(findings, "error", "privileges",
                    json_string("root here lacks CAP_SYS_ADMIN, so it cannot mount"),
                    "run on the host, or in a privileged container");
    else
        add_finding(findings, "ok", "privileges", json_string("root, and allowed to mount"), NULL);

    AUTO_FREE char *what =
        must(text_format("no orlopd answers on %s: %s", client->socket, strerror(client->error)));
    add_finding(findings, "error", "agent", json_from_text(what),
                client->error == EACCES      ? "run \"sudo orlop doctor\""
                : client->error == ETIMEDOUT ? "read its log; restarting it unmounts nothing"
                                             : CLIENT_START_ADVICE);
    return findings;
}

static size_t count_findings(json_t *findings, const char *severity)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(findings); i++)
        count += text_equal(json_text_of(json_array_get(findings, i), "severity"), severity);
    return count;
}

static void print_findings(json_t *findings, const char *severity)
{
    size_t index = 0;
    json_t *finding = NULL;
    json_array_foreach (findings, index, finding) {
        const char *advice = json_text_of(finding, "advice");
        if (!text_equal(json_text_of(finding, "severity"), severity))
            continue;
        say("%-8s %s: %s", severity, text_or(json_text_of(finding, "source"), "?"),
            text_or(json_text_of(finding, "what"), ""));
        if (!text_empty(advice))
            say("%-8s -> %s", "", advice);
    }
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    struct client *client = &call->client;
    if (!format_is_among(call, "json"))
        return EXIT_USAGE;
    struct http_request request = {"GET", "/orlop/v1/doctor", .deadline = client_deadline(client)};
    AUTO_REPLY struct http_reply reply = {0};
    bool answered = client_exchange(client, &request, &reply);
    json_auto_t *report = json_parse(reply.body.text);
    json_auto_t *findings =
        answered ? json_incref(json_at(report, "items")) : examine_alone(client);
    if (!findings)
        return client_explain(client, &reply);

    size_t warnings = count_findings(findings, "warning");
    size_t errors = count_findings(findings, "error");
    if (option_given(call, "output")) {
        json_auto_t *all = json_pack("{s:O, s:I, s:I}", "items", findings, "errors",
                                     (json_int_t)errors, "warnings", (json_int_t)warnings);
        print_json(all);
    } else {
        /* The worst come last, so that they stay on the screen. */
        print_findings(findings, "ok");
        print_findings(findings, "warning");
        print_findings(findings, "error");
        printf("\n%zu error%s, %zu warning%s\n", errors, errors == 1 ? "" : "s", warnings,
               warnings == 1 ? "" : "s");
    }
    return errors > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct orlop_command command_doctor = {
    .size = sizeof(command_doctor),
    .name = "doctor",
    .group = GROUP_AGENT,
    .usage = "[-o json]",
    .summary = "Check privileges, tools, pools and objects, and say what to do",
    .example = "orlop doctor",
    .options = json_output_options,
    .run = run,
    .other_names = "check diagnose health",
};
