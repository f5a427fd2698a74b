# The C++ headers, as the interface target narrowcast::narrowcast. Nothing is built.
cmake_minimum_required(VERSION 3.22)
project(narrowcast LANGUAGES NONE)

add_library(narrowcast INTERFACE)
add_library(narrowcast::narrowcast ALIAS narrowcast)
target_include_directories(narrowcast INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
# Each applies only where its language is enabled.
target_compile_features(narrowcast INTERFACE cxx_std_17 cuda_std_17 hip_std_17)

option(NARROWCAST_INSTALL "Install the headers, for find_package" ${PROJECT_IS_TOP_LEVEL})
if(NARROWCAST_INSTALL)
  install(DIRECTORY include/ DESTINATION include)
  install(TARGETS narrowcast EXPORT narrowcast-config)
  install(EXPORT narrowcast-config NAMESPACE narrowcast:: DESTINATION share/cmake/narrowcast)
endif()
