//! Tile maths.
