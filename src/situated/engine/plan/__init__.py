"""From a study to batches: arms bound to their world, grouped and cut into chunks."""
