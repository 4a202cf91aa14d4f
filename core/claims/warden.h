/* The node's warden (node/warden.h), in terms of VolumeAttachments and Secrets. */
#ifndef CLAIMS_WARDEN_H
#define CLAIMS_WARDEN_H

#include "claims/controller.h"

void warden_open(struct claims *claims);

#endif
