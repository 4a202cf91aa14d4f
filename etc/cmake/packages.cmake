# The Debian packages, which `cpack` makes, and the RPMs of `cpack -G RPM`.
set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The orlop maintainers <maintainers@orlop.example>"
    CACHE STRING "Who made the packages, as NAME <ADDRESS>")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish-packages.cmake)

# orlop_package(COMPONENT NAME SUMMARY DESCRIPTION)
macro(orlop_package component name summary description)
  set(CPACK_DEBIAN_${component}_PACKAGE_NAME ${name})
  set(CPACK_DEBIAN_${component}_DESCRIPTION "${summary}\n${description}")
  set(CPACK_RPM_${component}_PACKAGE_NAME ${name})
  set(CPACK_RPM_${component}_PACKAGE_SUMMARY "${summary}")
  set(CPACK_RPM_${component}_PACKAGE_DESCRIPTION "${description}")
endmacro()
# CPack would put the project's description before each summary.
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")
orlop_package(AGENT orlop "storage agent that provisions, mounts and grows volumes"
  "The agent, its library, the command and the plugins for one host.")
orlop_package(KUBERNETES orlop-kubernetes "storage agent orlop: plugins for Kubernetes"
  "The Kubernetes store, the CSI driver, and statistics from CRI runtimes.")
orlop_package(NOTIFY orlop-notify "storage agent orlop: notifications"
  "Tells a webhook or a program of the agent's warnings, and of their ends.")
orlop_package(DEVELOPMENT orlop-dev "storage agent orlop: development files"
  "Headers, examples and the conformance kit for plugins.")
set(CPACK_COMPONENT_KUBERNETES_DEPENDS agent)
set(CPACK_COMPONENT_NOTIFY_DEPENDS agent)
set(CPACK_COMPONENT_DEVELOPMENT_DEPENDS agent)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_ENABLE_COMPONENT_DEPENDS ON)
set(CPACK_DEBIAN_AGENT_PACKAGE_DEPENDS "xfsprogs, tzdata")
set(CPACK_DEBIAN_AGENT_PACKAGE_RECOMMENDS "e2fsprogs, btrfs-progs, rsync")
set(CPACK_DEBIAN_AGENT_PACKAGE_SUGGESTS "lvm2, thin-provisioning-tools, orlop-notify")
file(GLOB examples CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} conf.d/*)
set(conffiles orlop.conf ${examples})
list(TRANSFORM conffiles PREPEND ${config_dir}/)
list(JOIN conffiles "\n" lines)
file(CONFIGURE OUTPUT debian/conffiles CONTENT "${lines}\n")
file(CONFIGURE OUTPUT debian/shlibs CONTENT "liborlop 1 orlop (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_AGENT_PACKAGE_CONTROL_EXTRA
    ${CMAKE_CURRENT_BINARY_DIR}/debian/conffiles ${CMAKE_CURRENT_BINARY_DIR}/debian/shlibs
    ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm
    ${CMAKE_CURRENT_SOURCE_DIR}/debian/postrm ${CMAKE_CURRENT_SOURCE_DIR}/debian/triggers)

set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_DEVELOPMENT_PACKAGE_NAME orlop-devel)
set(CPACK_RPM_AGENT_PACKAGE_REQUIRES "xfsprogs, tzdata, diffutils")
set(CPACK_RPM_KUBERNETES_PACKAGE_REQUIRES "orlop = %{version}-%{release}")
set(CPACK_RPM_NOTIFY_PACKAGE_REQUIRES "orlop = %{version}-%{release}")
set(CPACK_RPM_DEVELOPMENT_PACKAGE_REQUIRES "orlop = %{version}-%{release}")
list(TRANSFORM conffiles PREPEND "%config(noreplace) " OUTPUT_VARIABLE CPACK_RPM_AGENT_USER_FILELIST)
set(CPACK_RPM_AGENT_POST_INSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/rpm/post)
set(CPACK_RPM_AGENT_PRE_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/rpm/preun)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
# Other packages own these folders.
cmake_path(GET unit_dir PARENT_PATH systemd_dir)
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    ${unit_dir} ${systemd_dir} ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/cmake
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_MANDIR}
    ${CMAKE_INSTALL_FULL_MANDIR}/man1 ${CMAKE_INSTALL_FULL_MANDIR}/man8
    ${CMAKE_INSTALL_FULL_DATADIR}/bash-completion
    ${CMAKE_INSTALL_FULL_DATADIR}/bash-completion/completions)

# For finish-packages.cmake.
set(CPACK_ORLOP_MANUAL_DIR ${CMAKE_INSTALL_FULL_MANDIR})
set(CPACK_ORLOP_DOC_DIR ${CMAKE_INSTALL_FULL_DATAROOTDIR}/doc)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
