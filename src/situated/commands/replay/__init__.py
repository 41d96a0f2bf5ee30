"""`replay`: one episode with its steps."""
