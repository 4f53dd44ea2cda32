#include "producer/gl/painter.h"

#include <GL/glew.h>
#include <draw_shader.h>

#include "common/raster/stroke_tables.h"
#include "producer/gl/context.h"

namespace rasterfeed::gl {
namespace {

struct Counters {
  std::uint32_t next_tile;
  std::uint32_t first_incomplete_sample;
  std::uint32_t suspended_blocks;
};

constexpr std::size_t most_suspended = 2048;
constexpr std::size_t saved_words = 6 + 2 * block_side + block_side * block_side;

std::string shader_preamble(bool software) {
  // Past the budget, one more path of the greatest length must still fit llvmpipe's 65,535 loop iterations.
  constexpr int software_turns = 30'000;
  std::string text = "#version 450\n#extension GL_ARB_gpu_shader_int64 : require\n";
  if (GLEW_NV_shader_thread_group)
    text += "#extension GL_NV_shader_thread_group : require\n#define GROUP_IS_ONE_WARP\n";
  return text +
         fmt::format("const int TURN_BUDGET = {};\nconst uint MOST_SUSPENDED = {}u;\nconst uint SAVED_WORDS = {}u;\n",
                     software ? software_turns : INT32_MAX, most_suspended, saved_words);
}

Buffer make_tables() {
  std::vector<std::int32_t> values(stroke_gain.begin(), stroke_gain.end());
  for (int i = 0; i < 32; ++i) values.push_back(falloff_at(-1, i) | falloff_at(0, i) << 8 | falloff_at(1, i) << 16);
  return Buffer::on_device(values.size() * sizeof(std::int32_t), values.data());
}

}  // namespace

Workspace::Workspace(std::optional<int> device)
    : device_(device),
      counters_(Buffer::on_device(sizeof(Counters))),
      download_(Buffer::for_download(sizeof(Counters))),
      saved_blocks_{Buffer::on_device(4), Buffer::on_device(4)} {
  reserve_upload(1 << 20);
}

void Workspace::reserve_upload(std::size_t bytes) {
  if (bytes <= upload_memory().size()) return;
  copied_lists_ = device_ ? CopiedBuffer::create(*device_, bytes) : nullptr;
  if (copied_lists_ && !copied_lists_->staging().empty()) return;
  copied_lists_ = nullptr;
  upload_ = Buffer::for_upload(bytes);
  lists_ = Buffer::on_device(bytes);
}

Painter::Painter(bool software) : tables_(make_tables()), software_(software) {
  const std::string preamble = shader_preamble(software);
  const char* parts[] = {preamble.c_str(), draw_shader};
  program_ = glCreateShaderProgramv(GL_COMPUTE_SHADER, 2, parts);
  GLint linked = GL_FALSE;
  glGetProgramiv(program_, GL_LINK_STATUS, &linked);
  if (linked == GL_FALSE) {
    char log[600] = {};
    glGetProgramInfoLog(program_, sizeof log, nullptr, log);
    fail_system("the OpenGL driver cannot build the shader; use the cpu renderer ({})", log);
  }
}

Painter::~Painter() { glDeleteProgram(program_); }

void Painter::start(Workspace& workspace, const Dispatch& dispatch) const {
  constexpr std::size_t saved_bytes = most_suspended * saved_words * sizeof(std::uint32_t);
  for (Buffer& saved : workspace.saved_blocks_) {
    if (software_ && saved.size() < saved_bytes) saved = Buffer::on_device(saved_bytes);
  }
  const Counters counters{
      static_cast<std::uint32_t>(dispatch.layout.directory_at(dispatch.planned, dispatch.samples) / tile_bytes),
      static_cast<std::uint32_t>(dispatch.samples), 0};
  glNamedBufferSubData(workspace.counters_.name(), 0, sizeof counters, &counters);
  // The shader reads each list many times, which over the bus would be slow.
  if (!workspace.copied_lists_) {
    glCopyNamedBufferSubData(workspace.upload_.name(), workspace.lists_.name(), 0, 0, dispatch.list_bytes);
  }
  run(workspace, dispatch, 0);
}

void Painter::run(Workspace& workspace, const Dispatch& dispatch, std::uint32_t resumed_blocks) const {
  const auto bind = [](GLuint binding, const Buffer& buffer) {
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, binding, buffer.name());
  };
  glUseProgram(program_);
  const Buffer& lists = workspace.copied_lists_ ? workspace.copied_lists_->buffer() : workspace.lists_;
  bind(0, lists);
  bind(1, lists);
  glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 2, dispatch.slot->name(), dispatch.slot_offset, dispatch.slot_bytes);
  bind(3, workspace.counters_);
  bind(4, tables_);
  bind(5, workspace.saved_blocks_[0]);
  bind(6, workspace.saved_blocks_[1]);
  glUniform2i(0, dispatch.image.width, dispatch.image.height);
  glUniform1ui(1, dispatch.layout.directory_at(dispatch.planned, 0) / sizeof(BlockEntry));
  glUniform1ui(2, dispatch.layout.directory_bytes / sizeof(BlockEntry));
  glUniform1ui(3, dispatch.slot_bytes / tile_bytes);
  glUniform1i(4, resumed_blocks > 0 ? 1 : 0);
  if (resumed_blocks > 0) {
    glDispatchCompute(resumed_blocks, 1, 1);
  } else {
    glDispatchCompute(blocks_in(dispatch.image.width) * blocks_in(dispatch.image.height), dispatch.samples,
                      dispatch.layers);
  }
  glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT | GL_SHADER_STORAGE_BARRIER_BIT);
  glCopyNamedBufferSubData(workspace.counters_.name(), workspace.download_.name(), 0, 0, sizeof(Counters));
  workspace.fence_ = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
  glFlush();
  check("starting to draw");
}

std::optional<Painted> Painter::finish(Workspace& workspace, const Dispatch& dispatch, std::uint64_t timeout_ns) const {
  while (true) {
    if (glClientWaitSync(workspace.fence_, 0, timeout_ns) == GL_TIMEOUT_EXPIRED) return std::nullopt;
    glDeleteSync(std::exchange(workspace.fence_, nullptr));
    check("drawing");
    Counters counters{};
    std::memcpy(&counters, workspace.download_.mapped(), sizeof counters);
    if (counters.suspended_blocks == 0) {
      return Painted{counters.first_incomplete_sample,
                     std::min(std::size_t{counters.next_tile} * tile_bytes, dispatch.slot_bytes)};
    }
    const std::uint32_t saved = std::min<std::uint32_t>(std::exchange(counters.suspended_blocks, 0), most_suspended);
    glNamedBufferSubData(workspace.counters_.name(), 0, sizeof counters, &counters);
    std::swap(workspace.saved_blocks_[0], workspace.saved_blocks_[1]);
    run(workspace, dispatch, saved);
  }
}

}  // namespace rasterfeed::gl
