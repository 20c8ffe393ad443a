# Builds llama.cpp's CPU backend for this processor, and `driver.c` on it. SOURCE is its folder.
cmake_minimum_required(VERSION 3.18)
project(llama_peer C CXX)
set(CMAKE_BUILD_TYPE Release)
set(BUILD_SHARED_LIBS OFF CACHE BOOL "")
set(GGML_NATIVE ON CACHE BOOL "")
set(GGML_LLAMAFILE ON CACHE BOOL "")
add_subdirectory(${SOURCE} llama EXCLUDE_FROM_ALL)

# The files of its many architectures compile several times sooner as one.
file(GLOB models ${SOURCE}/src/models/*.cpp)
# These two repeat the name of another file's static function.
list(FILTER models EXCLUDE REGEX "/(gemma4|qwen3next)\\.cpp$")
set_source_files_properties(${models} TARGET_DIRECTORY llama PROPERTIES UNITY_GROUP models)
set_target_properties(llama PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

add_executable(driver driver.c)
target_link_libraries(driver llama)
