"""A seeded wearer in a furnished room, written as real ADT folders."""
