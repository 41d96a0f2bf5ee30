"""Reading the scans that release 0.2 stored, which have no service, and whose budget is a share of every margin."""
