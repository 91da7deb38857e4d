"""What every other package may use: errors, progress, paths, formats, params and plugins."""

import time

# No other module of ours was read before this moment, so an edit after it may have been missed.
BEGAN = time.time_ns()
