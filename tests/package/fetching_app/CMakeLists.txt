cmake_minimum_required(VERSION 3.25)
project(fetching_app LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(deltatune GIT_REPOSITORY ${URL} GIT_TAG ${COMMIT})
FetchContent_MakeAvailable(deltatune)

add_executable(app ${deltatune_SOURCE_DIR}/examples/generate.cpp)
target_link_libraries(app PRIVATE deltatune::deltatune)
