#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "common/base/wire.h"
#include "common/protocol/report.h"
#include "rasterfeed/error.h"
#include "rasterfeed/perturbation.h"

/// The protocol. A *stream* is one loader's feed. Each sample that it asks for gets the stream's next *ticket*, a
/// number that is never used again, so a late answer cannot be taken for a wanted one.
namespace rasterfeed {

/// Raise this with any change to a message, the stream spec or the formats of a slot.
inline constexpr std::uint16_t protocol_version = 8;

using StreamId = std::uint64_t;
using Ticket = std::uint64_t;

/// The consumer chooses the offset, so the user may supply any generator. The renderer then fits the path.
struct SamplePerturbation {
  Offset offset = {};
  double min_displacement = -1;  ///< Negative if the sample is not perturbed.

  bool applies() const { return min_displacement >= 0; }
  bool operator==(const SamplePerturbation&) const = default;
};

/// Where a rollout sample's encoded EpisodeEdits lie, within the ring's area for edits.
struct SampleEdits {
  std::uint32_t at = 0;
  std::uint32_t bytes = 0;  ///< 0 for a sample of the scene as it is stored.
  std::uint32_t track = 0;  ///< The subject, unless that is the ego.
  std::uint32_t batch = 0;  ///< Counts the rollout's batches, each of which overwrites the area.

  bool operator==(const SampleEdits&) const = default;
};

struct SampleRef {
  std::uint64_t row = 0;     ///< An agent row, or a frame row if `ego` or if it has edits.
  std::uint32_t source = 0;  ///< An index into the stream spec's sources.
  std::uint32_t ego = 0;
  std::uint64_t random_key = 0;  ///< Seeds the augmentation. 0 in a stream without augmentation.
  SamplePerturbation perturbation = {};
  SampleEdits edits = {};
  bool operator==(const SampleRef&) const = default;
};

struct RingShape {
  std::uint64_t slots = 0;
  std::uint64_t slot_bytes = 0;
};

/// Streams with equal digests get equal bytes for equal SampleRefs. All zeros means that the stream shares nothing.
using SpecDigest = std::array<std::uint64_t, 2>;

/// Where a slot's copy lies in a *pool*: memory of the launcher's, through which streams share samples.
struct PoolPlace {
  StreamId pool = 0;  ///< 0: nowhere.
  std::uint64_t offset = 0;
  std::uint32_t planned = 0;  ///< As in the slot's Filled.
  std::uint32_t bytes = 0;
};

namespace message {

// These messages go over a side socket, which also carries descriptors, and whose closing shows that the peer is gone.

/// Launcher to consumer, first of all: what the consumer needs to size its ring. A later one says that the stream was
/// closed because its ring is not safe to use any more, and that the consumer should open another.
struct Welcome {
  std::string folder;
  std::uint32_t concurrent_jobs = 0;
  std::uint32_t job_samples = 0;
  Renderer kind = Renderer::cpu;
  std::uint32_t offers_shapes = 0;  ///< A loader on a GPU that was given no choice of renderer should draw with CUDA.
};

/// Consumer to launcher, and launcher to renderer, with the descriptors of the ring and any device ring. The launcher
/// numbers the stream, and sends the message back to tell the consumer.
struct Open {
  StreamId stream = 0;
  RingShape ring;
  SpecDigest digest{};
};

/// Launcher to renderer, with the pool's descriptor. Pools and streams are numbered together.
struct OpenPool {
  StreamId pool = 0;
  RingShape pages;
};

/// Consumer to launcher, with the descriptor of the memory that holds the consumer's TrainerGauges.
struct Gauges {
  std::uint32_t unused = 0;
};

/// Anyone to the launcher, which answers with a Report.
struct Query {
  std::uint32_t unused = 0;
};

/// Launcher to renderer, for a stream or a pool.
struct Close {
  StreamId stream = 0;
};

/// The sender cannot go on, or refuses the receiver.
struct Fatal {
  ErrorKind kind = ErrorKind::system;
  std::string text;
};

/// A line for the user.
struct Notice {
  std::uint32_t is_warning = 0;
  std::string text;
};

/// Consumer to launcher, which sends it back. It may also travel over ZeroMQ.
struct Ping {
  std::uint32_t unused = 0;
};

// These messages go over ZeroMQ.

/// Renderer to launcher: it is ready for jobs.
struct Hello {
  std::uint32_t threads = 1;  ///< How many jobs the renderer runs at once.
};

/// Consumer to launcher.
struct Request {
  static constexpr std::size_t most_samples = 1 << 15;  ///< More would not fit in a message.

  Ticket first = 0;
  std::vector<SampleRef> samples;
};

/// Consumer to launcher: these tickets need not be drawn. Those under way still arrive.
struct Cancel {
  Ticket first = 0;
  std::uint64_t count = 0;
};

/// Launcher to renderer. The renderer owns the slot until it answers with Filled or Failed.
struct Job {
  StreamId stream = 0;
  Ticket first = 0;
  std::uint32_t slot = 0;
  std::vector<SampleRef> samples;
  /// With `pool_rows` (one per sample), the samples are copied from this place. Otherwise the filled slot is copied to
  /// it.
  PoolPlace place = {};
  std::vector<std::uint32_t> pool_rows = {};
};

/// Renderer to launcher to consumer, which then owns the slot until Release. It holds the job's first `count` samples.
struct Filled {
  StreamId stream = 0;
  Ticket first = 0;
  std::uint32_t slot = 0;
  std::uint32_t planned = 0;
  std::uint32_t count = 0;
  std::uint32_t bytes = 0;
  std::uint32_t on_device = 0;  ///< Directories and tiles are in the device ring; records are always on the host.
  std::uint32_t pooled = 0;     ///< The job's copy to or from the pool was made.
  StageTimes times = {};
  std::uint32_t as_shapes = 0;  ///< How many of the samples are left for the trainer to draw with CUDA.
};

enum class FailureCause : std::uint32_t {
  sample,      ///< Only this sample is at fault. The stream's others may be fine.
  ring,        ///< The renderer could not open the stream's ring.
  gpu_memory,  ///< The renderer could not get the GPU memory that this stream's jobs need.
  slot_size,   ///< The sample is too large for a slot. The consumer should ask again, with a ring of larger ones.
};

/// Renderer to launcher to consumer: this ticket cannot be drawn.
struct Failed {
  StreamId stream = 0;
  Ticket ticket = 0;
  std::uint32_t slot = 0;
  ErrorKind kind = ErrorKind::internal;
  std::string text;
  FailureCause cause = FailureCause::sample;
  std::uint64_t needed_bytes = 0;  ///< With `slot_size`, the room to give the sample.
};

/// Consumer to launcher.
struct Release {
  std::uint32_t slot = 0;
};

}  // namespace message

/// Fatal keeps its index and layout in every protocol version, so that any two builds can refuse each other.
using Message =
    std::variant<message::Fatal, message::Welcome, message::Open, message::Close, message::Notice, message::Ping,
                 message::Hello, message::Request, message::Cancel, message::Job, message::Filled, message::Failed,
                 message::Release, message::OpenPool, message::Gauges, message::Query, Report>;

std::string encode_message(const Message& message);

/// Throws on malformed bytes and on another protocol version.
Message decode_message(std::string_view bytes);

}  // namespace rasterfeed
