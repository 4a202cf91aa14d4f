# Where an installation keeps what. Both the build and the installation read this, since
# `cmake --install --prefix` changes the prefix in between.

# A folder that the packager named is absolute, or relative to the prefix.
macro(orlop_take_named_folder variable named)
  if(NOT "${named}" STREQUAL "")
    set(${variable} "${named}")
    cmake_path(ABSOLUTE_PATH ${variable} BASE_DIRECTORY "${prefix}/" NORMALIZE)
    string(REGEX REPLACE "(.)/$" "\\1" ${variable} "${${variable}}")
  endif()
endmacro()

# orlop_folders(PREFIX SHARED) sets bin_dir, config_dir, state_dir, run_dir and unit_dir. With
# SHARED true, the state and the socket are the system's whatever the prefix is.
function(orlop_folders prefix shared)
  cmake_path(ABSOLUTE_PATH prefix NORMALIZE)
  string(REGEX REPLACE "/$" "" prefix "${prefix}")
  orlop_take_named_folder(bin_dir "${CMAKE_INSTALL_BINDIR}")
  orlop_take_named_folder(unit_dir "${ORLOP_UNIT_DIR}")

  # The first two cases are those of GNUInstallDirs.
  if(NOT IS_ABSOLUTE "${CMAKE_INSTALL_SYSCONFDIR}" AND prefix MATCHES "^(/usr)?$")
    set(config_dir "/${CMAKE_INSTALL_SYSCONFDIR}/orlop")
  elseif(NOT IS_ABSOLUTE "${CMAKE_INSTALL_SYSCONFDIR}" AND prefix MATCHES "^/opt/")
    set(config_dir "/${CMAKE_INSTALL_SYSCONFDIR}${prefix}/orlop")
  else()
    orlop_take_named_folder(config_dir "${CMAKE_INSTALL_SYSCONFDIR}/orlop")
  endif()

  if(shared OR prefix MATCHES "^(/usr|/usr/local)?$")
    set(state_dir /var/lib/orlop)
    set(run_dir /run/orlop)
  else()
    set(state_dir "${prefix}/var/lib/orlop")
    set(run_dir "${prefix}/var/run/orlop")
  endif()
  orlop_take_named_folder(state_dir "${ORLOP_STATE_DIR}")
  orlop_take_named_folder(run_dir "${ORLOP_RUN_DIR}")

  foreach(name bin_dir config_dir state_dir run_dir unit_dir)
    set(${name} "${${name}}" PARENT_SCOPE)
  endforeach()
endfunction()
