#include "demo/traffic.h"

#include <algorithm>

namespace rasterfeed::demo {
namespace {

constexpr double kSpeedUp = 2, kBraking = 2.5, kHardBraking = 7;  // m/s^2
constexpr double kHeadway = 1.1;                                  // seconds

bool is_guarded(const Link& link) { return link.kind == Link::Kind::turn || link.kind == Link::Kind::crossing; }

double standing_gap(std::size_t kind) { return kind == label::pedestrian ? 0.6 : 2; }

double braking_distance(double speed) { return speed * speed / (2 * kBraking); }

std::array<float, 3> car_extent(Random& random) {
  const auto size = static_cast<float>(random.between(0, 1));
  return {4.0F + 1.2F * size, 1.75F + 0.25F * size, 1.45F + 0.4F * size};
}

}  // namespace

Traffic::Traffic(const Streets& streets, Random random)
    : streets_(streets), random_(random), on_link_(streets.links.size()), claims_(streets.links.size()) {
  for (std::size_t i = 0; i < streets.links.size(); ++i) populate(static_cast<int>(i));
  for (const Path& kerb : streets.parking) park(kerb);
}

Traffic::Mover Traffic::random_vehicle() {
  if (random_.chance(0.05)) return {label::bus, {11, 2.5F, 3.2F}, 0.8, 10};
  if (random_.chance(0.07)) return {label::cyclist, {1.8F, 0.7F, 1.7F}, 1, random_.between(4.5, 6.5), 0.8};
  return {label::car, car_extent(random_), random_.between(0.7, 1.1), 16, random_.between(-0.15, 0.15)};
}

Traffic::Mover Traffic::random_pedestrian() {
  return {label::pedestrian, {0.75F, 0.75F, 1.75F}, 1, random_.between(1.2, 1.8), random_.between(-0.3, 0.3)};
}

void Traffic::populate(int index) {
  const bool walking = link(index).kind == Link::Kind::sidewalk;
  if (!walking && link(index).kind != Link::Kind::lane) return;
  constexpr double kSlot = 14;  // long enough for a bus
  for (int slot = 0; (slot + 1) * kSlot < link(index).path.length(); ++slot) {
    if (!random_.chance(walking ? 0.3 : 0.36)) continue;
    Mover mover = walking ? random_pedestrian() : random_vehicle();
    mover.link = index;
    mover.next = choose_after(index);
    mover.distance = (slot + 0.5) * kSlot;
    movers_.push_back(mover);
  }
}

void Traffic::park(const Path& kerb) {
  constexpr double kBay = 6.5;
  for (int bay = 0; bay * kBay < kerb.length(); ++bay) {
    if (!random_.chance(0.3)) continue;
    parked_.push_back({label::car, car_extent(random_), kerb.pose(bay * kBay + random_.between(-0.5, 0.5))});
  }
}

int Traffic::choose_after(int index) {
  // Choose two links at random and take the faster, so that most vehicles go straight on.
  const std::vector<int>& next = link(index).next;
  const int a = next[random_.below(next.size())], b = next[random_.below(next.size())];
  return link(b).speed_limit > link(a).speed_limit ? b : a;
}

double Traffic::to_link_end(const Mover& mover) const {
  return link(mover.link).path.length() - mover.distance - mover.half_length();
}

bool Traffic::must_wait(const Mover& mover) const { return is_guarded(link(mover.next)) && mover.claim != mover.next; }

bool Traffic::may_claim(const Mover& mover) const {
  const Link& way = link(mover.next);
  if (std::ranges::any_of(way.conflicts, [&](int other) { return claims_[other] > 0; })) return false;
  // A vehicle that claimed its way while stuck behind a waiting one would deadlock the junction.
  const auto waits_ahead = [&](const Mover* other) { return other->distance > mover.distance && must_wait(*other); };
  const auto blocks_exit = [&](const Mover* other) {
    return other->speed < 0.5 && other->distance - other->half_length() < 2 * mover.extent[0] + 2;
  };
  return std::ranges::none_of(on_link_[mover.link], waits_ahead) &&
         std::ranges::none_of(on_link_[way.next.front()], blocks_exit);
}

void Traffic::update_claim(Mover& mover) {
  const double room = to_link_end(mover);
  const auto has_green = [&] {
    const int light = link(mover.next).light;
    return light == kNone || streets_.lights[light].colour(time_) == Colour::green;
  };
  if (mover.claim == kNone) {
    const bool close = room < braking_distance(mover.speed) + 2 * mover.speed + 2;
    if (close && must_wait(mover) && has_green() && may_claim(mover)) ++claims_[mover.claim = mover.next];
    return;
  }
  const bool through = mover.claim == mover.previous && mover.distance > mover.half_length();
  const bool stops = mover.claim == mover.next && room > 0.7 * braking_distance(mover.speed) && !has_green();
  if (through || stops) {
    --claims_[mover.claim];
    mover.claim = kNone;
  }
}

Traffic::Obstacle Traffic::obstacle_ahead(const Mover& mover) const {
  Obstacle nearest{1e3, 0};
  const auto look = [&](int index, double link_start) {
    for (const Mover* other : on_link_[index]) {
      const double ahead = link_start + other->distance - mover.distance;
      const double gap = ahead - other->half_length() - mover.half_length();
      if (ahead > 0 && gap < nearest.gap) nearest = {gap, other->speed};
    }
  };
  // The turns out of one lane overlap at first, so all of them count.
  const Link& here = link(mover.link);
  if (here.kind == Link::Kind::turn) {
    for (const int turn : link(mover.previous).next) look(turn, 0);
  } else {
    look(mover.link, 0);
  }
  for (const int next : here.next) look(next, here.path.length());
  look(link(mover.next).next.front(), here.path.length() + link(mover.next).path.length());
  return nearest;
}

double Traffic::acceleration(const Mover& mover) const {
  const double room = to_link_end(mover), speed = mover.speed, standing = standing_gap(mover.label);
  const double limit_ahead = link(mover.next).speed_limit;
  const double approach = std::sqrt(limit_ahead * limit_ahead + kBraking * std::max(room, 0.0));
  const double wish = std::min(mover.top_speed, mover.eagerness * std::min(link(mover.link).speed_limit, approach));

  const auto crowding = [&](Obstacle obstacle) {
    const double closing = speed * (speed - obstacle.speed) / (2 * std::sqrt(kSpeedUp * kBraking));
    return (standing + std::max(0.0, speed * kHeadway + closing)) / std::max(obstacle.gap, 0.05);
  };
  double crowded = crowding(obstacle_ahead(mover));
  if (must_wait(mover)) crowded = std::max(crowded, crowding({room + 0.7 * standing, 0}));
  const double pace = speed * speed / (wish * wish);
  return std::max(-kHardBraking, kSpeedUp * (1 - pace * pace - crowded * crowded));
}

void Traffic::advance(Mover& mover) {
  mover.distance += mover.speed * kStepSeconds;
  const double length = link(mover.link).path.length();
  if (mover.distance < length) return;
  mover.distance -= length;
  mover.previous = mover.link;
  mover.link = mover.next;
  mover.next = choose_after(mover.link);
}

void Traffic::step() {
  for (auto& movers : on_link_) movers.clear();
  for (const Mover& mover : movers_) on_link_[mover.link].push_back(&mover);
  for (Mover& mover : movers_) {
    update_claim(mover);
    mover.speed = std::max(0.0, mover.speed + acceleration(mover) * kStepSeconds);
  }
  for (Mover& mover : movers_) advance(mover);
  time_ += kStepSeconds;
}

Vec Traffic::point_ahead(const Mover& mover, double distance) const {
  const Path& here = link(mover.link).path;
  const double along = mover.distance + distance;
  if (along > here.length()) return link(mover.next).path.point(along - here.length());
  if (along >= 0 || mover.previous == kNone) return here.point(along);
  const Path& before = link(mover.previous).path;
  return before.point(before.length() + along);
}

std::vector<Body> Traffic::bodies() const {
  std::vector<Body> result = parked_;
  for (const Mover& mover : movers_) {
    // With both axles on the path the heading changes smoothly.
    const double axle = std::max(0.6 * mover.half_length(), 0.6);
    const Vec front = point_ahead(mover, axle), rear = point_ahead(mover, -axle);
    const Pose middle{(front + rear) * 0.5, unit(front - rear)};
    result.push_back({mover.label, mover.extent, {middle.beside(mover.to_the_right), middle.heading}, mover.speed});
  }
  return result;
}

}  // namespace rasterfeed::demo
