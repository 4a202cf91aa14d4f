orlop_add_plugin(btrfs SOURCES btrfs.c btrfs_space.c LIBRARIES orlop_support)
