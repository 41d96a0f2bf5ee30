"""`verify`: whether evidence is whole and consistent, and comes out the same again."""
