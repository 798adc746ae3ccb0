"""How a `DataLoader` fetches, collates and carries its batches."""
