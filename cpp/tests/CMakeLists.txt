foreach(name test_library fuzz_model_reader)
  add_executable(${name} ${name}.cpp drawn_set.cpp)
  target_link_libraries(${name} PRIVATE partloop partloop_warnings)
endforeach()
target_include_directories(fuzz_model_reader PRIVATE ../src)

add_test(NAME library COMMAND test_library)
add_test(NAME fuzz_model_reader COMMAND fuzz_model_reader 1500 1)
