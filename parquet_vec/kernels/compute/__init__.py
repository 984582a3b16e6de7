"""Operations on decoded values, levels and bitmaps."""
