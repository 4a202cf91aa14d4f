/* The small text files of cgroupfs and procfs. A pass reads thousands, so nothing is allocated. */
#ifndef CGROUP_KERNEL_FILE_H
#define CGROUP_KERNEL_FILE_H

#include "support/base/file.h"

struct kernel_file {
    char text[8192];
};

bool kernel_file_read(int dir_fd, const char *path, struct kernel_file *file);
/* A file that holds one number. False for anything else, such as "max". */
bool kernel_file_number(int dir_fd, const char *path, uint64_t *number);
/* The number on the line that begins with the word `key`. */
bool kernel_file_value(const struct kernel_file *file, const char *key, uint64_t *number);

/* Reads the digits that follow any blanks, and moves the cursor past them. */
bool scan_number(const char **cursor, uint64_t *number);

#endif
