"""Reading and writing tables, with their numbers, dates and series."""
