/* Space that is held back on a folder's disk, in the file "spare", so that the writes which lead to
 * a deletion still work when the disk is full. Any thread may call these, and they block.
 *
 *     while (!write_it() && errno == ENOSPC && spare_give(folder))
 *         ;
 *     spare_fill(folder);
 */
#ifndef SUPPORT_BASE_SPARE_H
#define SUPPORT_BASE_SPARE_H

#include "support/base/util.h"

/* Holds back as much of what is missing as there is room for. Keeps errno. */
void spare_fill(const char *folder);
/* Frees one slice. False if none is left. Keeps errno. */
bool spare_give(const char *folder);

#endif
