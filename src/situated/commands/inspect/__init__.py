"""`inspect`: what a log holds, and a `[log]` table to start from."""
