/* From the runtime's messages to figures. Each takes NULL, and leaves out what is not believable.
 */
#ifndef CRI_CONVERT_H
#define CRI_CONVERT_H

#include "support/kube/figures.h"

#include <cri.pb-c.h>

void convert_time(int64_t time, enum figure figure, struct figures *figures);
/* CPU, memory, swap and pressure. */
void convert_container(const Cri__ContainerStats *stats, struct figures *figures);
void convert_sandbox(const Cri__SandboxUsage *usage, struct figures *figures);
void convert_interface(const Cri__InterfaceUsage *usage, struct figures *figures);
/* Only what is used; the runtime does not know the filesystem's size. */
void convert_filesystem(const Cri__FilesystemUsage *usage, struct figures *figures);

#endif
