"""`check`: how a study is wired, what is amiss, and what its run would cost."""
