#include "producer/gl/buffer.h"

#include <GL/glew.h>
#include <fcntl.h>

#include "common/os/descriptor.h"
#include "producer/gl/context.h"

namespace rasterfeed::gl {

Buffer::Buffer(std::size_t bytes, const void* contents, unsigned access) : size_(bytes) {
  const GLbitfield mapping = access == 0 ? 0 : access | GL_MAP_PERSISTENT_BIT | GL_MAP_COHERENT_BIT;
  glCreateBuffers(1, &name_);
  glNamedBufferStorage(name_, static_cast<GLsizeiptr>(bytes), contents,
                       access == 0 ? GL_DYNAMIC_STORAGE_BIT : mapping | GL_CLIENT_STORAGE_BIT);
  if (access != 0)
    mapped_ = static_cast<std::byte*>(glMapNamedBufferRange(name_, 0, static_cast<GLsizeiptr>(bytes), mapping));
  check("making a buffer");
}

Buffer Buffer::on_device(std::size_t bytes, const void* contents) { return {bytes, contents, 0}; }
Buffer Buffer::for_upload(std::size_t bytes) { return {bytes, nullptr, GL_MAP_WRITE_BIT}; }
Buffer Buffer::for_download(std::size_t bytes) { return {bytes, nullptr, GL_MAP_READ_BIT}; }

std::optional<Buffer> Buffer::import(int fd, std::size_t bytes) {
  if (!GLEW_EXT_memory_object_fd) return std::nullopt;
  Buffer buffer;
  buffer.size_ = bytes;
  glCreateMemoryObjectsEXT(1, &buffer.memory_);
  Descriptor copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  glImportMemoryFdEXT(buffer.memory_, bytes, GL_HANDLE_TYPE_OPAQUE_FD_EXT, copy.get());
  if (glGetError() != GL_NO_ERROR) return std::nullopt;
  copy.release();  // A successful import takes the descriptor.
  glCreateBuffers(1, &buffer.name_);
  glNamedBufferStorageMemEXT(buffer.name_, static_cast<GLsizeiptr>(bytes), buffer.memory_, 0);
  if (glGetError() != GL_NO_ERROR) return std::nullopt;
  return buffer;
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(name_, other.name_);
  std::swap(memory_, other.memory_);
  std::swap(size_, other.size_);
  std::swap(mapped_, other.mapped_);
  return *this;
}

Buffer::~Buffer() {
  if (name_ != 0) glDeleteBuffers(1, &name_);
  if (memory_ != 0) glDeleteMemoryObjectsEXT(1, &memory_);
}

void Buffer::read(std::size_t offset, std::size_t bytes, void* to) const {
  glGetNamedBufferSubData(name_, static_cast<GLintptr>(offset), static_cast<GLsizeiptr>(bytes), to);
  check("reading a buffer");
}

}  // namespace rasterfeed::gl
