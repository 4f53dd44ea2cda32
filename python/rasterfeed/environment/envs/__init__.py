"""The single environment is in `.l5_env`, and the vectorised one in `.l5_vector_env`."""
