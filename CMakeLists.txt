cmake_minimum_required(VERSION 3.20)
project(statlssvm_fast LANGUAGES C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "statlssvm_fast uses GNU vector extensions: build it with GCC or Clang.")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
add_compile_options(-fno-math-errno -fno-trapping-math -ffp-contract=fast)

option(STATLSSVM_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
if(STATLSSVM_SANITIZE)
  add_compile_options(-g -O2 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

set(simd_source ${PROJECT_SOURCE_DIR}/src/simd/loops.c)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM core_sources ${simd_source})
add_library(core STATIC ${core_sources})
target_include_directories(core PUBLIC src statlssvm_fast/include)
target_compile_options(core PRIVATE -Wall -Wextra)
target_link_libraries(core PUBLIC m)

# Compile simd_source once per SIMD level; src/simd/dispatch.c selects the level at run time.
function(add_simd_level level)
  add_library(loops_${level} OBJECT ${simd_source})
  target_include_directories(loops_${level} PRIVATE src)
  target_compile_definitions(loops_${level} PRIVATE LEVEL=${level})
  target_compile_options(loops_${level} PRIVATE -Wall -Wextra ${ARGN})
  target_sources(core PRIVATE $<TARGET_OBJECTS:loops_${level}>)
endfunction()

add_simd_level(baseline)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "stddef.h" TARGET_IS_X86_64)
if(TARGET_IS_X86_64)
  add_simd_level(avx2 -mavx2 -mfma)
  add_simd_level(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
endif()

file(GLOB bindings CONFIGURE_DEPENDS src/bindings/*.pyx)
file(GLOB declarations CONFIGURE_DEPENDS src/bindings/*.pxd)
foreach(pyx IN LISTS bindings)
  cmake_path(GET pyx STEM name)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND Python::Interpreter -m cython -3 ${pyx} -o ${name}.c
            --module-name statlssvm_fast._compiled.${name}
            -X boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False
    DEPENDS ${pyx} ${declarations}
    VERBATIM)
  python_add_library(${name} MODULE ${name}.c WITH_SOABI)
  target_link_libraries(${name} PRIVATE core)
  install(TARGETS ${name} DESTINATION statlssvm_fast/_compiled)
endforeach()
