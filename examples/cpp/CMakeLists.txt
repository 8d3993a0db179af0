# cmake -S . -B build -Dburnish_DIR="$(python -m burnish --cmake-dir)" && cmake --build build
cmake_minimum_required(VERSION 3.24)
project(burnish_example LANGUAGES CXX)

find_package(burnish 0.1 REQUIRED)

add_executable(example main.cpp)
target_link_libraries(example PRIVATE burnish::burnish)
