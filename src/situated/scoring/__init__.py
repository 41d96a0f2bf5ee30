"""Success rules, and the outcomes that follow from recorded facts."""
