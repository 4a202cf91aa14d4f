/* What the name of a cgroup says, under the kubelet's cgroupfs and systemd drivers alike. */
#ifndef CGROUP_NAMES_H
#define CGROUP_NAMES_H

#include "support/batch/job_cgroup.h"

/* The cgroup that holds all the kubelet's pods. */
bool name_is_kubepods(const char *name);
/* One below that, which holds the pods of a class of service. */
bool name_is_qos_class(const char *name);
bool name_to_pod_uid(const char *name, struct cgroup_name *uid);
bool name_to_container_id(const char *name, struct cgroup_name *id);

#endif
