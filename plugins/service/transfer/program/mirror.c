#include "mirror.h"

#include "meter.h"
#include "support/base/file.h"
#include "support/cli/output.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* rsync's exit codes for files that changed or went while they were read. */
#define RSYNC_PARTIAL 23
#define RSYNC_VANISHED 24
#define NOT_RUN 127

static bool drop_unverified(void *data, const struct tree_entry *entry)
{
    struct mirror *mirror = data;
    struct stat source;
    if (!S_ISREG(entry->status.st_mode))
        return true;
    if (fstatat(entry->twin_folder, entry->name, &source, AT_SYMLINK_NOFOLLOW) == 0 &&
        mirror_is_verified(mirror, &source, &entry->status)) {
        mirror->pending_bytes -= MIN(mirror->pending_bytes, tree_entry_bytes(&source));
        return true;
    }
    if (unlinkat(entry->folder, entry->name, 0) == 0)
        return true;
    fail("cannot remove the outdated copy of %s: %m", entry->path);
    return false;
}

/* In the child. It must not outlive its parent, whose end lets the agent take the volumes back. */
static void become_rsync(const struct mirror *mirror, pid_t parent, int output, int errors)
{
    AUTO_FREE char *from = must(text_format("%s/", mirror->source_path));
    const char *const words[] = {"rsync",
                                 "--archive",
                                 "--hard-links",
                                 "--acls",
                                 "--xattrs",
                                 "--xattrs", /* Twice, for user.rsync.%* too. */
                                 ATTRIBUTE_FILTERS,
                                 "--atimes",
                                 "--sparse",
                                 "--numeric-ids",
                                 "--delete",
                                 "--modify-window=-1",
                                 "--info=progress2",
                                 "--no-human-readable",
                                 from,
                                 mirror->target_path,
                                 NULL};
    const char *const environment[] = {"LC_ALL=C", NULL};
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0)
        execvpe(words[0], (char *const *)(uintptr_t)words, (char *const *)(uintptr_t)environment);
    dprintf(errors, "cannot run it: %m; install the package rsync");
    _exit(NOT_RUN);
}

/* Each report ends in a carriage return, and begins with the bytes that are done. */
static void follow_progress(int output, struct meter *meter)
{
    AUTO_FCLOSE FILE *reports = must(fdopen(output, "r"));
    AUTO_FREE char *report = NULL;
    for (size_t size = 0; getdelim(&report, &size, '\r', reports) > 0;) {
        uint64_t done = strtoull(report, NULL, 10);
        meter_add(meter, done - MIN(done, meter->done));
    }
}

static bool says_no_room(const char *line)
{
    return strstr(line, strerror(ENOSPC)) || strstr(line, strerror(EDQUOT));
}

/* An allocated line of rsync's errors: the first that is about room, or else the first that is not
 * about a file which has gone meanwhile. */
static char *find_cause(int errors)
{
    AUTO_FCLOSE FILE *lines = must(fdopen(dup(errors), "r"));
    AUTO_FREE char *line = NULL;
    AUTO_FREE char *cause = NULL;
    rewind(lines);
    for (size_t size = 0; getline(&line, &size, lines) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (says_no_room(line))
            return TAKE(line);
        if (!cause && !strstr(line, " has vanished: "))
            cause = must(strdup(line));
    }
    return cause ? TAKE(cause) : must(strdup("a signal ended it"));
}

static bool judge_rsync(struct mirror *mirror, int status, int errors)
{
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (code == 0 || (code == RSYNC_VANISHED && !mirror->is_last))
        return true;
    AUTO_FREE char *text = find_cause(errors);
    if (says_no_room(text)) {
        mirror->shortage = TAKE(text);
    } else if (code == RSYNC_PARTIAL && !mirror->is_last) {
        warning("a file is left for a later pass: %s", text);
    } else {
        fail("rsync failed: %s", text);
        return false;
    }
    return true;
}

bool mirror_explain_shortage(const struct mirror *mirror)
{
    fail("the new volume has no room: %s", mirror->shortage);
    bool of_attribute =
        strstr(mirror->shortage, "setxattr(") || strstr(mirror->shortage, "set_acl:");
    hint(of_attribute ? ATTRIBUTE_HINT : "give a larger --size");
    return false;
}

static bool run_rsync(struct mirror *mirror)
{
    int ends[2];
    AUTO_CLOSE int errors = memfd_create("rsync", MFD_CLOEXEC);
    pid_t parent = getpid();
    pid_t child = errors >= 0 && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        fail("cannot start rsync: %m");
        return false;
    }
    if (child == 0)
        become_rsync(mirror, parent, ends[1], errors);
    close(ends[1]);
    struct meter meter =
        meter_start(mirror->is_last ? "copying the rest" : "copying ahead", mirror->pending_bytes);
    follow_progress(ends[0], &meter);
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return judge_rsync(mirror, status, errors);
}

bool mirror_pass(struct mirror *mirror)
{
    struct tree_size size;
    free(TAKE(mirror->shortage));
    if (!tree_measure(mirror->source, &size))
        return false;
    mirror->pending_bytes = size.bytes;
    if (!tree_walk(mirror->target, mirror->source, drop_unverified, mirror) || !run_rsync(mirror))
        return false;
    if (mirror->shortage && mirror->is_last)
        return mirror_explain_shortage(mirror);
    show_progress("writing it to the disk");
    if (syncfs(mirror->target) == 0)
        return mirror_compare(mirror);
    fail("cannot write the new volume to its disk: %m");
    return false;
}
