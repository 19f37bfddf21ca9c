"""Average pooling of an image."""

import micropython


@micropython.viper
def hebbit_pool(image: ptr8, means: ptr8, height: int, width: int, size: int, reciprocal: int) -> None:
    """Compute the rounded mean of each complete square."""
    done = 0
    for row in range(height // size):
        for column in range(width // size):
            total = 0
            start = (row * width + column) * size
            end = start + size * width
            while start < end:
                i = start + size
                while i > start:
                    i -= 1
                    total += image[i]
                start += width
            means[done] = (total * reciprocal + 0x200000) >> 22
            done += 1
