/* Where this installation keeps its files. `cmake --install` writes that beside the plugins, since
 * the prefix can change after the build. Programs in a build tree have it compiled in. */
#ifndef PLUGIN_INSTALLATION_H
#define PLUGIN_INSTALLATION_H

#define INSTALLATION_UNREADABLE "cannot read the file \"paths\" beside orlop's plugins: %m"

enum installation_path {
    INSTALLATION_CONFIG_FILE,
    INSTALLATION_STATE_DIR,
    INSTALLATION_SOCKET
};

/* Allocated. NULL with errno set if the file is there but unusable: a guess could hide volumes. */
char *installation_path(enum installation_path which);

#endif
