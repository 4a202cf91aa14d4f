#include "kernel_file.h"

#include <ctype.h>

bool kernel_file_read(int dir_fd, const char *path, struct kernel_file *file)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return false;
    /* The kernel makes these files whole and hands them over in one read. */
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, file->text, sizeof(file->text) - 1));
    if (length < 0)
        return false;
    file->text[length] = '\0';
    return true;
}

bool scan_number(const char **cursor, uint64_t *number)
{
    const char *text = *cursor + strspn(*cursor, " \t");
    if (!isdigit((unsigned char)*text))
        return false;
    uint64_t value = 0;
    for (; isdigit((unsigned char)*text); text++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *text - '0', &value))
            return false;
    }
    *cursor = text;
    *number = value;
    return true;
}

bool kernel_file_number(int dir_fd, const char *path, uint64_t *number)
{
    struct kernel_file file;
    const char *cursor = file.text;
    return kernel_file_read(dir_fd, path, &file) && scan_number(&cursor, number);
}

bool kernel_file_value(const struct kernel_file *file, const char *key, uint64_t *number)
{
    size_t length = strlen(key);
    for (const char *found = file->text; (found = strstr(found, key)); found += length) {
        const char *cursor = found + length;
        if ((found == file->text || found[-1] == '\n') && *cursor == ' ')
            return scan_number(&cursor, number);
    }
    return false;
}
