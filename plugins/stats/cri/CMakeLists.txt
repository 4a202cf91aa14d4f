orlop_plugin_needs(CRI_CURL libcurl)
orlop_plugin_messages(cri)

add_library(orlop_cri STATIC convert.c inventory.c rpc.c usage.c)
target_link_libraries(orlop_cri PUBLIC orlop_cri_messages orlop_support PkgConfig::CRI_CURL)
orlop_add_plugin(cri OPTIONAL SOURCES cri.c LIBRARIES orlop_cri)
