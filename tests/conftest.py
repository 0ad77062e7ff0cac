"""Settings for the whole run."""

import gc

# Cached parsers and grammars make a large heap. With the default thresholds, looking through it again and
# again takes a fifth of the run.
gc.set_threshold(50_000, 10, 100)
