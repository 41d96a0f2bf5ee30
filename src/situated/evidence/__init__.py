"""The stored records: their format, their writer and their one reader."""
