"""backedge can be left on: tools, threads, processes and memory behave as they do without it."""
