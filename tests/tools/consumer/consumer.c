/* What a volume's consumer can do to its files, and a shell cannot.
 *
 *     consumer set FILE NAME HEX     sets an extended attribute, of a link itself too
 *     consumer show FILE...          prints them all
 *     consumer socket FILE           makes one
 *     consumer swap ONE OTHER...     keeps exchanging each pair of names
 *     consumer lease FILE            makes whoever opens it wait; prints "held"
 *
 * The last two go on until they are ended, or for a minute.
 */
#include "support/base/text.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

static bool set(const char *path, const char *name, const char *hex)
{
    unsigned char value[256];
    size_t length = 0;
    for (; length < sizeof(value) && hex[0] && hex[1]; hex += 2)
        value[length++] = (unsigned char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return lsetxattr(path, name, value, length, 0) == 0;
}

static bool show(const char *path)
{
    char names[1024];
    ssize_t length = llistxattr(path, names, sizeof(names));
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        unsigned char value[256];
        ssize_t size = lgetxattr(path, name, value, sizeof(value));
        if (size < 0)
            return false;
        printf("%s %s ", path, name);
        for (ssize_t i = 0; i < size; i++)
            printf("%02x", value[i]);
        printf("\n");
    }
    return length >= 0;
}

static bool swap(char **names)
{
    for (char **pair = names;; pair = pair[2] ? pair + 2 : names) {
        if (syscall(SYS_renameat2, AT_FDCWD, pair[0], AT_FDCWD, pair[1], RENAME_EXCHANGE) < 0)
            return false;
        usleep(10);
    }
}

static bool lease(const char *path)
{
    signal(SIGIO, SIG_IGN);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0)
        return false;
    dprintf(STDOUT_FILENO, "held\n");
    return pause() == 0;
}

int main(int argc, char **argv)
{
    const char *verb = argc > 2 ? argv[1] : "";
    bool done = true;
    alarm(60);
    if (text_equal(verb, "set") && argc == 5) {
        done = set(argv[2], argv[3], argv[4]);
    } else if (text_equal(verb, "show")) {
        for (int i = 2; done && i < argc; i++)
            done = show(argv[i]);
    } else if (text_equal(verb, "socket")) {
        done = mknod(argv[2], S_IFSOCK | 0644, 0) == 0;
    } else if (text_equal(verb, "swap") && argc % 2 == 0) {
        done = swap(argv + 2);
    } else if (text_equal(verb, "lease")) {
        done = lease(argv[2]);
    } else {
        fprintf(stderr, "usage: consumer set|show|socket|swap|lease FILE...\n");
        return 2;
    }
    if (!done)
        perror("consumer");
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
