rasterfeed_part(
  SOURCES control_socket.cpp launcher_folder.cpp ring.cpp side_socket.cpp
  USES common/protocol
  LIBRARIES PkgConfig::zmq rt)
