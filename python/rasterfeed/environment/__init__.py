"""l5kit's environment for reinforcement learning, and a vectorised one. They need Gymnasium and torch.

Importing this registers "L5-CLE-v0", for gymnasium.make and gymnasium.make_vec.
"""

import gymnasium

# Gymnasium's wrappers are off, so `env.dataset` and `env.reset_scene_id = n` reach the environment, as in l5kit.
gymnasium.register(
    "L5-CLE-v0",
    entry_point="rasterfeed.environment.envs.l5_env:L5Env",
    vector_entry_point="rasterfeed.environment.envs.l5_vector_env:L5VectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
