#include "tests/support/random_shapes.h"

#include "producer/shape_list/project.h"

namespace rasterfeed::test {
namespace {

/// From the picture to the world.
Point in_world(const ShapeList& list, double x, double y) {
  const Matrix<3> world_from_picture = inverse(list.matrix);
  return {apply(world_from_picture, 0, x, y), apply(world_from_picture, 1, x, y)};
}

}  // namespace

RandomShapes::RandomShapes(std::uint64_t seed, ImageShape image, int samples, int shapes_a_layer, int reach)
    : image(image), lists(samples), random_(seed), reach_(reach) {
  for (ShapeList& list : lists) {
    // Without a turn, points stay on whole and half pixels, where rounding goes wrong first.
    const bool turns = random_.chance(0.5);
    const double angle = turns ? random_.between(-3.2, 3.2) : 0;
    const double shift = turns ? random_.between(-3000, 3000) : 16;
    const double cosine = 2 * std::cos(angle);
    const double sine = 2 * std::sin(angle);
    list.reset(image, {{{cosine, sine, shift}, {sine, -cosine, -shift}, {0, 0, 1}}});
    for (int channel = 0; channel < image.channels;) {
      const int channels = channel + 3 <= image.channels && random_.chance(0.4) ? 3 : 1;
      const auto value = [this] { return random_.chance(0.5) ? 0 : static_cast<int>(random_.below(256)); };
      list.begin_layer({LayerKind::configured, channel, channels, {value(), value(), value()}});
      const auto colour = [&] { return Colour(random_.next()) & (channels == 1 ? 0xff : 0xffffff); };
      // Few colours, so that runs of one colour occur, and colours come back.
      const std::array palette = {colour(), colour(), Colour{255}};
      Colour current = palette[0];
      for (std::size_t count = random_.below(shapes_a_layer + 1); count > 0; --count) {
        if (random_.chance(4.0 / shapes_a_layer)) current = palette[random_.below(3)];
        add_shape(list, current);
      }
      channel += channels;
    }
  }
  for (ShapeList& list : lists) {
    for (Outline& outline : list.outlines) {
      if (outline.first_point == Outline::not_stored) continue;
      outline.x = &x_[outline.first_point];
      outline.y = &y_[outline.first_point];
    }
  }
}

ImageShape RandomShapes::some_image(std::uint64_t seed) {
  Random random(seed);
  const auto side = [&random] {
    return random.chance(0.4) ? std::array{1, 8, 32, 64, 104}[random.below(5)]
                              : 2 + static_cast<int>(random.below(130));
  };
  return {1 + static_cast<int>(random.below(8)), side(), side()};
}

void RandomShapes::add_shape(ShapeList& list, Colour colour) {
  const auto somewhere = [&] {
    return Point{std::round(random_.between(-12, image.width + 12)),
                 std::round(random_.between(-12, image.height + 12))};
  };
  const auto form = static_cast<Form>(random_.below(6));
  if (form != Form::boxes) {
    const bool is_lane = form == Form::boundaries || form == Form::middle || random_.chance(0.3);
    add_outline(list, somewhere(), is_lane);
    list.add(form, colour, static_cast<std::uint32_t>(list.outlines.size() - 1), 1);
    while (form == Form::area && random_.chance(0.4)) {
      add_outline(list, somewhere(), false);
      list.add(Form::hole, colour, static_cast<std::uint32_t>(list.outlines.size() - 1), 1);
    }
    return;
  }
  const auto count = static_cast<std::uint32_t>(1 + random_.below(20));
  for (Box& box : std::span(list.room_for_boxes(count), count)) {
    const Point place = somewhere();
    const Point centre = in_world(list, place.x, place.y);
    const bool is_plain = random_.chance(0.3);
    box = {centre.x, centre.y, float(is_plain ? 4 : random_.between(0, 14)),
           float(is_plain ? 2 : random_.between(0, 6)), float(is_plain ? 0 : random_.between(-7, 7))};
  }
  list.add(form, colour, list.box_count, count);
  list.box_count += count;
}

void RandomShapes::add_outline(ShapeList& list, Point start, bool is_lane) {
  const double stride = std::array{0.3, 3.0, 3.0, 20.0, 150.0}[random_.below(5)];
  const double grid = std::array{1e-6, 1e-6, 0.5, 1.0}[random_.below(4)];
  const double far_share = random_.chance(0.15) ? 0.3 : 0;
  const auto points = static_cast<std::uint32_t>((1 + random_.below(random_.chance(0.3) ? 24 : 5)) * (is_lane ? 2 : 1));
  Bounds& bounds = bounds_.emplace_back(Bounds{1e9, 1e9, -1e9, -1e9});
  list.outlines.push_back({nullptr, nullptr, &bounds, x_.size(), points, is_lane});
  const auto next = [&](double& walk) {
    if (random_.chance(0.85)) walk += random_.between(-stride, stride);
    return random_.chance(far_share) ? random_.between(-reach_, reach_) : std::round(walk / grid) * grid;
  };
  for (std::uint32_t i = 0; i < points; ++i) {
    const double x = next(start.x);
    const Point point = in_world(list, x, next(start.y));
    x_.push_back(point.x);
    y_.push_back(point.y);
    bounds = {std::min(bounds.min_x, point.x), std::min(bounds.min_y, point.y), std::max(bounds.max_x, point.x),
              std::max(bounds.max_y, point.y)};
  }
  if (random_.chance(0.7)) return;
  // Some are not the map's, and so have to travel even where the map is resident.
  std::vector<Point> made;
  for (std::size_t i = x_.size() - points; i < x_.size(); ++i) made.push_back({x_[i], y_[i]});
  list.outlines.pop_back();
  list.make_outline(made, is_lane);
}

Bytes RandomShapes::wanted(std::size_t sample) const {
  DrawList list;
  if (project(lists[sample], list)) throw std::logic_error("a random shape is out of range");
  return paint_list(list, image);
}

RandomShapes::Slot RandomShapes::packed() const {
  Slot slot{SlotLayout::of(64, image.channels, image.height, image.width).for_shapes(), lists.size(), {}};
  const SlotLayout& layout = slot.layout;
  slot.bytes.assign(layout.tiles_at(lists.size()) + lists.size() * layout.most_tile_bytes, std::byte{0xa5});
  ShapePacker packer;
  packer.begin_slot(slot.bytes, layout.tiles_at(lists.size()), layout.most_tile_bytes);
  for (std::size_t i = 0; i < lists.size(); ++i) {
    auto& sample = *reinterpret_cast<PackedSample*>(&slot.bytes[layout.directory_at(lists.size(), i)]);
    if (packer.add(lists[i], i % 2 == 0 ? std::nullopt : std::optional(0U), sample)) continue;
    DrawList list;
    project(lists[i], list);
    packer.add_drawn(list, image.channels, sample);
  }
  if (!packer.fits()) throw std::logic_error("a sample took more than its room");
  slot.bytes.resize(packer.used());
  return slot;
}

}  // namespace rasterfeed::test
