add_library(orlop_kubelet STATIC scan.c)
target_link_libraries(orlop_kubelet PUBLIC orlop_support)
orlop_add_plugin(kubelet SOURCES kubelet.c LIBRARIES orlop_kubelet)
