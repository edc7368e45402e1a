# Using an installed hexlift: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(hexlift_example LANGUAGES C)

find_package(hexlift 0.1 REQUIRED)
add_executable(matmul matmul.c)
target_link_libraries(matmul PRIVATE hexlift::hexlift)
