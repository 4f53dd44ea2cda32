// rasterfeed-gl: a renderer for one GPU, or one instance of software GL. Nothing else links GL.
#include "producer/gl/backend.h"

int main() { return rasterfeed::run_worker(rasterfeed::gl::make_backend); }
