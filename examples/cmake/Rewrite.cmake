# target_use_rewrite(TARGET [RULES path...] [FLAGS flag...])
#
# Makes clang 22 run rewrite rules on the device code of TARGET. Without RULES it runs the shipped rules. FLAGS are
# those of `rewrite plugin`. Call it in the directory that defines TARGET, after its sources have been added.

find_program(REWRITE_PROGRAM rewrite REQUIRED)

function(target_use_rewrite target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "RULES;FLAGS")
  list(TRANSFORM ARG_RULES PREPEND "--rules=")
  set(command COMMAND "${REWRITE_PROGRAM}" plugin ${ARG_RULES} ${ARG_FLAGS})
  set(options WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" OUTPUT_STRIP_TRAILING_WHITESPACE
              COMMAND_ERROR_IS_FATAL ANY)
  execute_process(${command} OUTPUT_VARIABLE plugin ${options})
  execute_process(${command} --list-inputs OUTPUT_VARIABLE inputs ${options})
  string(REPLACE "\n" ";" inputs "${inputs}")

  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX,HIP>:-fpass-plugin=${plugin}>")
  # Editing a rule recompiles the sources. It also configures again, since the rule may import another file.
  get_target_property(sources ${target} SOURCES)
  set_property(SOURCE ${sources} APPEND PROPERTY OBJECT_DEPENDS ${inputs})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
endfunction()
