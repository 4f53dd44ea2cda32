rasterfeed_part(
  SOURCES control_socket.cpp launcher_folder.cpp launcher_sockets.cpp ring.cpp side_socket.cpp
  USES common/protocol
  LIBRARIES PkgConfig::xxhash PkgConfig::zmq rt)
