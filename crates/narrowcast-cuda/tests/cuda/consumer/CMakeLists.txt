cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
# The target must raise this.
set(CMAKE_CXX_STANDARD 11)

if(SOURCE)
  add_subdirectory(${SOURCE} narrowcast)
else()
  find_package(narrowcast REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE narrowcast::narrowcast)
