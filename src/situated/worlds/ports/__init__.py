"""Batched stand-ins for some Gymnasium environments."""
