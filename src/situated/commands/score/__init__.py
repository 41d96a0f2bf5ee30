"""`score`: a log, or stored evidence under another rule."""
