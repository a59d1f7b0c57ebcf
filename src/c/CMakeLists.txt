transom_add_library(c
  status.cpp
  types.cpp
  index_lists.cpp
  view.cpp
  area.cpp
  buffer.cpp
  array.cpp
  engine.cpp
  transfer.cpp
  mailbox.cpp
  plan.cpp)
target_link_libraries(transom_c PUBLIC transom::mpi PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(transom_c PROPERTIES VERSION 1.0.0 SOVERSION 1)

if(transom_has_cuda)
  target_sources(transom_c PRIVATE with_cuda.cpp)
  target_link_libraries(transom_c PRIVATE transom::cuda)
else()
  target_sources(transom_c PRIVATE without_cuda.cpp)
endif()
