"""A cluster as a whole: what its logs, each folded alone, come to. The order of their arrival does not matter."""
