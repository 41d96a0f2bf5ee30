"""Ports: batched stand-ins for some Gymnasium environments, which agree with them to the last bit."""
