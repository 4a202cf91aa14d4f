# CPack runs this on the files of each package before it packs them. It compresses the manual
# pages, and adds the changelog that Debian asks for.
function(compress file)
  execute_process(COMMAND gzip -9 --no-name --force ${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  set(root ${CPACK_TEMPORARY_DIRECTORY}/${component})
  file(GLOB pages ${root}${CPACK_ORLOP_MANUAL_DIR}/man*/*.[1-8])
  foreach(page IN LISTS pages)
    compress(${page})
  endforeach()

  if(CPACK_GENERATOR STREQUAL DEB)
    string(TOUPPER ${component} upper)
    set(name ${CPACK_DEBIAN_${upper}_PACKAGE_NAME})
    set(folder ${root}${CPACK_ORLOP_DOC_DIR}/${name})
    file(WRITE ${folder}/changelog "${name} (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
         "  * Packages of orlop ${CPACK_PACKAGE_VERSION}.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
    compress(${folder}/changelog)
  endif()
endforeach()
