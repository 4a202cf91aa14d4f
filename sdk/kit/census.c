#include "census.h"

#include "support/base/file.h"

static unsigned count_entries(const char *path)
{
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    unsigned count = 0;
    while (folder && folder_next(folder))
        count++;
    return count;
}

struct census census_take(void)
{
    struct census census = {.descriptors = count_entries("/proc/self/fd")};
    AUTO_CLOSEDIR DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task = NULL; tasks && (task = folder_next(tasks));) {
        if (census.thread_count < ARRAY_SIZE(census.threads) &&
            text_to_integer(task->d_name, &census.threads[census.thread_count]))
            census.thread_count++;
    }
    return census;
}

static bool has_new_thread(const struct census *before)
{
    const struct census now = census_take();
    for (size_t i = 0; i < now.thread_count; i++) {
        size_t known = 0;
        while (known < before->thread_count && before->threads[known] != now.threads[i])
            known++;
        if (known == before->thread_count)
            return true;
    }
    return false;
}

/* A thread that was joined can stay in /proc for a moment. */
orlop_status census_check_threads(struct trial *trial, struct census before, const char *when)
{
    for (int tries = 0; has_new_thread(&before); tries++) {
        REQUIRE(trial, tries < 200, "a thread is running after %s", when);
        usleep(5000);
    }
    return ORLOP_OK;
}

orlop_status census_check_descriptors(struct trial *trial, struct census before, const char *when)
{
    REQUIRE(trial, census_take().descriptors <= before.descriptors,
            "a file descriptor is still open after %s", when);
    return ORLOP_OK;
}
