// The block that a group draws on.

const int PITCH = SIDE + 1;  // Spreads a column over all banks.
shared uint canvas[SIDE * PITCH];
shared uint parity[SIDE];  // One bit per pixel: the edges of the fill under way.
shared uint cover[SIDE];   // The insides of finished fills that are not painted yet.

int thread;
ivec2 corner;

void meet() {
  memoryBarrierShared();
  barrier();
}

// Bit n is thread n's answer.
#ifdef GROUP_IS_ONE_WARP
uint vote(bool answer) { return ballotThreadNV(answer); }
#else
shared uint votes;
uint vote(bool answer) {
  if (thread == 0) votes = 0u;
  meet();
  if (answer) atomicOr(votes, 1u << thread);
  meet();
  uint result = votes;
  meet();
  return result;
}
#endif

bool touches_block(ivec2 low, ivec2 high) {
  return all(lessThan(low, corner + SIDE)) && all(greaterThanEqual(high, corner));
}
