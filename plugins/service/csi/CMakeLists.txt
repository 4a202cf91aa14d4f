orlop_plugin_needs(CSI_HTTP2 libnghttp2)
orlop_plugin_messages(csi)

add_library(orlop_csi_rules STATIC rules.c)
target_link_libraries(orlop_csi_rules PUBLIC orlop_support orlop_csi_messages)

orlop_add_plugin(csi OPTIONAL
  SOURCES capacity.c connection.c controller.c csi.c expand.c identity.c listener.c listing.c
          lookup.c page.c publish.c registration.c rpc.c sharing.c snapshots.c stale.c stats.c
          unpublish.c
  LIBRARIES orlop_csi_rules PkgConfig::CSI_HTTP2)
