"""Frames resampled to a method's own size, so that its lengths in pixels scale with the image."""

import math

import cv2
import numpy as np


def is_blank(pixels: np.ndarray) -> bool:
    """All one grey, to within 8 bits."""
    return bool(np.ptp(pixels) < 0.5 / 255)


def to_working_grid(frames: np.ndarray, side: int) -> np.ndarray:
    """`(..., height, width)` as float32, in the same proportions but with about `side`² pixels a frame."""
    height, width = frames.shape[-2:]
    zoom = side / math.sqrt(height * width)
    return resize_frames(frames, (max(round(height * zoom), 3), max(round(width * zoom), 3)))


def resize_frames(frames: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`(..., height, width)` as float32, at the height and width that end `shape`."""
    height, width = shape[-2:]
    interpolation = cv2.INTER_AREA if height < frames.shape[-2] else cv2.INTER_LINEAR
    resized = np.empty((*frames.shape[:-2], height, width), np.float32)
    for index in np.ndindex(frames.shape[:-2]):
        frame = frames[index].astype(np.float32)
        resized[index] = cv2.resize(frame, (width, height), interpolation=interpolation)
    return resized
