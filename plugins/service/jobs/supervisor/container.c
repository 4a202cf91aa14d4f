/* What happens between fork and exec. The supervisor has one thread, so anything may be called. */
#include "supervisor.h"

#include "../field.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct identity {
    uid_t user;
    gid_t group;
    gid_t groups[NGROUPS_MAX];
    int group_count;
};

/* The container's setting, or else the pod's. */
static json_t *security(json_t *pod, json_t *container, const char *key)
{
    json_t *own = json_object_get(json_at(container, "securityContext"), key);
    return own && !json_is_null(own) ? own
                                     : json_object_get(json_at(pod, "spec.securityContext"), key);
}

static void add_group(struct identity *identity, json_t *group)
{
    if (json_is_integer(group) && identity->group_count < NGROUPS_MAX)
        identity->groups[identity->group_count++] = (gid_t)json_integer_value(group);
}

/* A user that the host does not know gets the group of the same number, and not root's. */
static bool find_identity(json_t *pod, json_t *container, struct identity *identity)
{
    json_t *group = security(pod, container, "runAsGroup");
    identity->user = (uid_t)json_integer_value(security(pod, container, "runAsUser"));
    const struct passwd *account = getpwuid(identity->user);
    identity->group = account ? account->pw_gid : identity->user;
    if (json_is_integer(group))
        identity->group = (gid_t)json_integer_value(group);

    if (clearenv() != 0 || setenv("PATH", DEFAULT_PATH, 1) != 0 ||
        setenv("HOME", account ? account->pw_dir : "/", 1) != 0 ||
        (account &&
         (setenv("USER", account->pw_name, 1) != 0 || setenv("LOGNAME", account->pw_name, 1) != 0)))
        return false;

    const char *policy = json_text_at(pod, "spec.securityContext.supplementalGroupsPolicy");
    identity->group_count = 0;
    if (account && !text_equal(policy, "Strict")) {
        identity->group_count = NGROUPS_MAX;
        if (getgrouplist(account->pw_name, identity->group, identity->groups,
                         &identity->group_count) < 0)
            return false;
    }
    size_t i = 0;
    json_array_foreach (json_at(pod, "spec.securityContext.supplementalGroups"), i, group)
        add_group(identity, group);
    add_group(identity, json_at(pod, "spec.securityContext.fsGroup"));
    return true;
}

static bool assume_identity(const struct identity *identity)
{
    return setgroups((size_t)identity->group_count, identity->groups) == 0 &&
           setgid(identity->group) == 0 && setuid(identity->user) == 0;
}

/* As in Kubernetes: $(NAME) is a variable of the manifest, $$ is $, and the rest stays. */
static char *expand(const char *text, json_t *variables)
{
    AUTO_BUFFER struct buffer result = {0};
    while (*text) {
        const char *end = text_starts(text, "$(") ? strchr(text, ')') : NULL;
        if (end) {
            AUTO_FREE char *name = strndup(text + 2, (size_t)(end - text - 2));
            const char *value = name ? json_text_of(variables, name) : NULL;
            result.failed |= !name;
            buffer_append(&result, value ? value : text,
                          value ? strlen(value) : (size_t)(end + 1 - text));
            text = end + 1;
        } else {
            buffer_append(&result, text, 1);
            text += text_starts(text, "$$") ? 2 : 1;
        }
    }
    return buffer_take(&result);
}

static bool define(json_t *variables, const char *name, const char *value)
{
    return value && setenv(name, value, 1) == 0 &&
           json_object_set_new(variables, name, json_string(value)) == 0;
}

static bool define_variables(json_t *record, json_t *container, json_t *variables)
{
    int64_t index = json_integer_at(record, "index", -1);
    AUTO_FREE char *index_text = text_format("%" PRId64, index);
    if (index >= 0 && !define(variables, "JOB_COMPLETION_INDEX", index_text))
        return false;
    size_t i = 0;
    json_t *variable = NULL;
    json_array_foreach (json_at(container, "env"), i, variable) {
        const char *field = json_text_at(variable, "valueFrom.fieldRef.fieldPath");
        AUTO_FREE char *value =
            field ? pod_field(json_at(record, "pod"), field)
                  : expand(text_or(json_text_at(variable, "value"), ""), variables);
        if (!define(variables, json_text_at(variable, "name"), value))
            return false;
    }
    return true;
}

static char **make_arguments(json_t *container, json_t *variables)
{
    json_t *command = json_at(container, "command");
    json_t *args = json_at(container, "args");
    size_t leading = json_array_size(command);
    size_t count = leading + json_array_size(args);
    char **arguments = leading ? calloc(count + 1, sizeof(char *)) : NULL;
    for (size_t i = 0; arguments && i < count; i++) {
        json_t *word = i < leading ? json_array_get(command, i) : json_array_get(args, i - leading);
        if (!(arguments[i] = expand(text_or(json_string_value(word), ""), variables)))
            return NULL;
    }
    return arguments;
}

static bool reset_process(int output_fd)
{
    sigset_t none;
    sigemptyset(&none);
    /* The agent may be shielded from the OOM killer, and a job must not be. */
    file_write_text(AT_FDCWD, "/proc/self/oom_score_adj", "0");
    return setsid() >= 0 && dup2(output_fd, STDOUT_FILENO) >= 0 &&
           dup2(output_fd, STDERR_FILENO) >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

/* Returns only if it fails. */
static bool become(json_t *record, json_t *container, const struct cgroups *cgroups, int output_fd,
                   struct problem *problem)
{
    json_t *pod = json_at(record, "pod");
    /* The account is read before a volume can hide the host's files. */
    struct identity *identity = calloc(1, sizeof(*identity));
    json_t *variables = json_object();
    char **arguments = NULL;
    if (!identity || !variables || !find_identity(pod, container, identity) ||
        !define_variables(record, container, variables) ||
        !(arguments = make_arguments(container, variables)) || !reset_process(output_fd))
        return complain(problem, "cannot prepare its process: %m");
    if (!mounts_set_up(record, container, problem) ||
        !cgroups_enter(cgroups, json_text_at(container, "name"), problem))
        return false;
    if (json_is_false(security(pod, container, "allowPrivilegeEscalation")) &&
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return complain(problem, "cannot forbid privilege escalation: %m");
    if (!assume_identity(identity))
        return complain(problem, "cannot become user %u: %m", identity->user);
    const char *folder = text_or(json_text_at(container, "workingDir"), "/");
    if (chdir(folder) != 0)
        return complain(problem, "cannot enter the workingDir %s: %m", folder);
    execvp(arguments[0], arguments);
    return complain(problem, "cannot run \"%.200s\": %m%s", arguments[0],
                    strchr(arguments[0], ' ') ? "; give each word of the command by itself" : "");
}

pid_t container_start(json_t *record, json_t *container, const struct cgroups *cgroups,
                      struct covers *covers, int output_fd, struct problem *problem)
{
    int report[2];
    if (!cgroups_make_container(cgroups, json_text_at(container, "name"),
                                json_at(container, "resources"), problem))
        return -1;
    if (pipe2(report, O_CLOEXEC) != 0) {
        complain(problem, "cannot make a pipe: %m");
        return -1;
    }
    AUTO_CLOSE int report_fd = report[0];
    pid_t child = fork();
    if (child == 0) {
        close(SUPERVISOR_SOCKET_FD);
        cleanup_close(&covers->fuse_fd);
        become(record, container, cgroups, output_fd, problem);
        file_write_all(report[1], problem, sizeof(*problem));
        _exit(EXIT_FAILURE);
    }
    cleanup_close(&report[1]);
    if (child < 0) {
        complain(problem, "cannot fork: %m");
        return -1;
    }
    covers_serve_until(covers, report_fd);
    if (read(report_fd, problem, sizeof(*problem)) <= 0)
        return child;
    waitpid(child, NULL, 0);
    return -1;
}
