# Stops the build if Dependencies.cmake did not find something, and gives one command that installs all that is missing.

# `found` names the variable that says whether the library was found. The last two are apt-get's and dnf's packages.
macro(rasterfeed_require found name apt_package dnf_package)
  if(NOT ${found})
    list(APPEND missing_names "${name}")
    string(APPEND missing_apt_packages " ${apt_package}")
    string(APPEND missing_dnf_packages " ${dnf_package}")
  endif()
endmacro()

# Debian 12's usual Boost is too old.
cmake_host_system_information(RESULT system_codename QUERY DISTRIB_VERSION_CODENAME)
if(system_codename STREQUAL bookworm)
  set(boost_package libboost1.81-dev)
else()
  set(boost_package libboost-dev)
endif()

rasterfeed_require(PKG_CONFIG_FOUND pkg-config pkg-config pkgconf-pkg-config)
rasterfeed_require(Boost_FOUND "Boost 1.75 or later" ${boost_package} boost-devel)
rasterfeed_require(fmt_FOUND fmt libfmt-dev fmt-devel)
rasterfeed_require(spdlog_FOUND spdlog libspdlog-dev spdlog-devel)
rasterfeed_require(nlohmann_json_FOUND "nlohmann-json 3.10 or later" nlohmann-json3-dev json-devel)
rasterfeed_require(blosc_FOUND Blosc libblosc-dev blosc-devel)
rasterfeed_require(highway_FOUND Highway libhwy-dev highway-devel)
rasterfeed_require(png_FOUND libpng libpng-dev libpng-devel)
rasterfeed_require(xxhash_FOUND xxHash libxxhash-dev xxhash-devel)
rasterfeed_require(yaml_FOUND yaml-cpp libyaml-cpp-dev yaml-cpp-devel)
rasterfeed_require(zlib_FOUND zlib zlib1g-dev zlib-devel)
rasterfeed_require(zmq_FOUND ZeroMQ libzmq3-dev zeromq-devel)
rasterfeed_require(zstd_FOUND Zstandard libzstd-dev libzstd-devel)
rasterfeed_require(CPPZMQ_INCLUDE_DIR cppzmq cppzmq-dev cppzmq-devel)
rasterfeed_require(PROTOZERO_INCLUDE_DIR protozero libprotozero-dev protozero-devel)
rasterfeed_require(CLI11_INCLUDE_DIR CLI11 libcli11-dev cli11-devel)
if(RASTERFEED_GL)
  rasterfeed_require(OPENGL_FOUND "OpenGL with EGL" "libopengl-dev libegl-dev" libglvnd-devel)
  rasterfeed_require(GLEW_FOUND GLEW libglew-dev glew-devel)
endif()
if(RASTERFEED_PYTHON)
  rasterfeed_require(Python_FOUND "Python 3.9 or later with its headers" python3-dev python3-devel)
endif()

if(missing_names)
  list(JOIN missing_names ", " missing_names)
  # CMake does not wrap a line that starts with a space, so the commands can be copied.
  message(FATAL_ERROR
    "rasterfeed's build cannot find: ${missing_names}.\n"
    "On Debian 12, Ubuntu 24.04 or later, run:\n  sudo apt-get install${missing_apt_packages}\n"
    "On Fedora, run:\n  sudo dnf install${missing_dnf_packages}\n"
    "On an older system, or without root, install the wheel, which needs none of them. See docs/install.md.")
endif()
