#include "producer/sample/sample_builder.h"

#include "common/base/limits.h"
#include "common/store/contents.h"
#include "producer/sample/edits/edited_scene.h"
#include "producer/sample/edits/episode_edits.h"
#include "producer/sample/edits/key_frames.h"
#include "producer/sample/edits/perturb.h"
#include "producer/sample/out_of_range.h"

namespace rasterfeed {
namespace {

[[noreturn]] void refuse_edits_of_recorded() {
  fail_input("scene.recorded shows the file's own states; leave it out of a rollout or a perturbation");
}

}  // namespace

SampleBuilder::SampleBuilder(StreamSpec spec, ReadEdits read_edits)
    : spec_(std::move(spec)),
      read_edits_(std::move(read_edits)),
      layout_(Formats(spec_.sources.at(0).config).fields(), spec_.groups),
      image_(spec_.picture),
      slot_(spec_.slot()),
      open_(spec_.sources.size()) {
  if (spec_.layout_digest != layout_.digest || spec_.record_bytes != layout_.record_bytes ||
      (spec_.ragged_room == 0) != (layout_.most_ragged_bytes == 0)) {
    fail_system("the renderer's build of rasterfeed has other keys than the trainer's; use one build for both");
  }
}

std::size_t SampleBuilder::build(SampleRef sample, std::byte* record, ShapeList& shapes,
                                 std::span<std::byte> ragged_room) const {
  const Source& source = source_of(sample);
  const StoreReader::Result result = read(sample);
  const View view(result.world, spec_.sources[sample.source].config, result.focus, spec_.augment, sample.random_key);
  Record written(layout_, record, ragged_room);
  source.formats.write(view, written);
  if (image_.channels == 0) {
    shapes.reset(image_, view.picture_from_world);
  } else {
    source.layers.choose(view, shapes);
  }
  return written.ragged_bytes();
}

void SampleBuilder::project(SampleRef sample, const ShapeList& shapes, DrawList& list) const {
  if (const auto fault = rasterfeed::project(shapes, list)) refuse_out_of_range(read(sample).world, *fault);
}

void SampleBuilder::build(SampleRef sample, std::byte* record, DrawList& list, std::span<std::byte> ragged_room) const {
  static thread_local ShapeList shapes;
  build(sample, record, shapes, ragged_room);
  project(sample, shapes, list);
}

StoreReader::Result SampleBuilder::read(SampleRef sample) const {
  if (sample.edits.bytes != 0) return read_edited(sample);
  static thread_local EditedScene edited;
  StoreReader::Result result = source_of(sample).reader.read(sample);
  Focus& focus = result.focus;
  const bool is_interpolated = result.key_frame != focus.frame;
  if (!is_interpolated && !sample.perturbation.applies()) return result;
  if (source_of(sample).formats.needs().recorded) {
    if (sample.perturbation.applies()) refuse_edits_of_recorded();
    return result;
  }

  const World stored = result.world;
  const auto apply = [&](SceneEdits edits) {
    extrapolate_from_key_frame(stored, result.key_frame, focus.frame, edits);
    result.world = edited.apply(stored, edits);
  };
  // A perturbation starts from the extrapolated pose, and adds no row before the subject's.
  if (is_interpolated) apply({.end_frame = stored.frames()});
  if (sample.perturbation.applies()) {
    const EgoPose before = result.world.ego_pose(focus.frame);
    apply(perturbation_edits(result.world, spec_.sources[sample.source].config, focus.frame, sample.perturbation));
    SceneArrays scene = result.world.scene();
    scene.unperturbed = {focus.frame, before};
    result.world = stored.with_scene(scene);
  }
  if (is_interpolated && focus.row)
    focus.row = result.world.find_row(stored.scene().agents.tracks[*focus.row], result.world.rows_in(focus.frame));
  return result;
}

StoreReader::Result SampleBuilder::read_edited(SampleRef sample) const {
  // The agents of a scene come one after another and see the same World, so a thread holds on to its latest.
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::uint32_t, std::uint32_t>;
  static thread_local struct {
    Key key;
    std::optional<StoreReader::Result> result;
    bool serves_agents;  ///< An ego's sample may need fewer frames than an agent's.
    std::string bytes;
    EpisodeEdits edits;
    SceneEdits whole;
    EditedScene scene;
  } latest;
  const StoreReader& reader = source_of(sample).reader;
  const Key key{reader.serial(), sample.row, sample.edits.batch, sample.edits.at};
  if (!latest.result || latest.key != key || (sample.ego == 0 && !latest.serves_agents)) {
    latest.result.reset();
    if (source_of(sample).formats.needs().recorded) refuse_edits_of_recorded();
    if (!read_edits_ || sample.edits.bytes > limits::edit_bytes) fail(ErrorKind::internal, "a sample has stray edits");
    latest.bytes.resize(sample.edits.bytes);
    read_edits_(sample.edits.at, latest.bytes);
    std::string_view rest = latest.bytes;
    wire::take(rest, latest.edits);
    wire::expect(rest.empty());

    latest.serves_agents = sample.ego == 0 || !latest.edits.frames.empty();
    SampleRef frame = sample;
    frame.ego = latest.serves_agents ? 0 : 1;
    StoreReader::Result stored = reader.read(frame);
    expand_edits(stored.world, latest.edits, latest.whole);
    extrapolate_from_key_frame(stored.world, stored.key_frame, stored.focus.frame, latest.whole);
    latest.result = {latest.scene.apply(stored.world, latest.whole), {stored.focus.frame - latest.edits.first_frame}};
    latest.key = key;
  }
  StoreReader::Result result = *latest.result;
  const Rows rows = result.world.rows_in(result.focus.frame);  // Throws if the edits have cut the frame off.
  if (sample.ego == 0) result.focus.row = result.world.find_row(sample.edits.track, rows);
  if (sample.ego == 0 && !result.focus.row) fail_input("it is not in this frame; put it there, or leave it out");
  return result;
}

const SampleBuilder::Source& SampleBuilder::source_of(SampleRef sample) const {
  std::atomic<const Source*>& open = open_.at(sample.source);
  if (const Source* source = open.load(std::memory_order_acquire)) return *source;
  const std::lock_guard lock(mutex_);
  if (open == nullptr) {
    const SourceSpec& spec = spec_.sources[sample.source];
    // Check this first, so that a map of replaced data is never cached for the sources that share its folder.
    require_same_contents(spec, spec.paths.scenes);
    sources_.push_back(std::make_unique<Source>(spec, maps_of(spec), image_));
    open = sources_.back().get();
  }
  return *open;
}

std::shared_ptr<const MapReader> SampleBuilder::maps_of(const SourceSpec& source) const {
  if (image_.channels == 0 || !draws_map(source.config)) return nullptr;
  std::shared_ptr<const MapReader>& maps = maps_[source.maps_folder];
  if (!maps) maps = std::make_shared<MapReader>(source, half_diagonal(source.config) * (1 + spec_.augment.scale));
  return maps;
}

}  // namespace rasterfeed
