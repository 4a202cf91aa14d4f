/* The steps that the clauses of the volume contract share. */
#include "volume_contract.h"

#include "support/block/device.h"

orlop_status needs_create(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, create), "it has no create");
    return ORLOP_OK;
}

orlop_status device_has_its_size(struct specimen *specimen)
{
    uint64_t bytes = 0;
    AUTO_CLOSE int fd = open(specimen->volume.source, O_RDONLY | O_CLOEXEC);
    REQUIRE(specimen->trial, fd >= 0 && device_bytes(fd, &bytes), "%s is no block device: %m",
            specimen->volume.source);
    REQUIRE(specimen->trial, bytes == specimen->volume.bytes,
            "the device has %ju bytes, but %ju were reported", bytes, specimen->volume.bytes);
    return ORLOP_OK;
}

orlop_status shows_its_size(struct specimen *specimen)
{
    return specimen_is_device(specimen) && !HAS_SLOT(specimen->trial, volume, grow)
               ? device_has_its_size(specimen)
               : ORLOP_OK;
}

orlop_status give_data(struct specimen *specimen)
{
    STEP(specimen_attach(specimen));
    STEP(shows_its_size(specimen));
    return specimen_write(specimen, specimen->result.bytes);
}

orlop_status obtain_with_data(struct specimen *specimen)
{
    STEP(specimen_obtain(specimen, SMALL));
    return give_data(specimen);
}

orlop_status still_has_data(struct specimen *specimen)
{
    STEP(specimen_attach(specimen));
    STEP(shows_its_size(specimen));
    return specimen_verify(specimen, specimen->result.bytes);
}

struct search {
    struct orlop_volume_list list;
    const struct specimen *specimen;
    unsigned found;
    bool as_made;
};

static orlop_status consider(struct orlop_volume_list *list,
                             const struct orlop_volume_result *entry)
{
    struct search *search = CONTAINER_OF(list, struct search, list);
    const struct specimen *specimen = search->specimen;
    if (text_equal(entry->handle, text_or(specimen->volume.handle, specimen->name))) {
        search->found++;
        search->as_made = entry->bytes == specimen->volume.bytes &&
                          (!entry->label || text_equal(entry->label, specimen->label));
    }
    return ORLOP_OK;
}

orlop_status is_listed(struct specimen *specimen, unsigned times)
{
    struct trial *trial = specimen->trial;
    if (!HAS_SLOT(trial, volume, list) || !HAS_SLOT(trial, volume, create))
        return ORLOP_OK;
    struct search search = {{.size = sizeof(search.list), .add = consider}, specimen};
    EXPECT(trial, ORLOP_OK, "list", CALL(trial, volume, list, &search.list));
    REQUIRE(trial, search.found == times, "list shows the volume %u times, not %u", search.found,
            times);
    REQUIRE(trial, times == 0 || search.as_made, "list shows another size or label");
    return ORLOP_OK;
}

int claim_device(const struct specimen *specimen)
{
    return specimen_is_device(specimen) ? device_open_exclusive(specimen->volume.source, O_RDONLY)
                                        : -1;
}

orlop_status grow_to(struct specimen *specimen, uint64_t bytes)
{
    uint64_t before = specimen->volume.bytes;
    EXPECT(specimen->trial, ORLOP_OK, "expand", specimen_expand_try(specimen, bytes));
    REQUIRE(specimen->trial, specimen->volume.bytes >= bytes, "expand fell short");
    REQUIRE(specimen->trial, bytes > before || specimen->volume.bytes == before,
            "expand changed a volume that was large enough");
    return specimen->volume.source ? shows_its_size(specimen) : ORLOP_OK;
}
