"""Aria's fisheye lens (Fisheye624), for the upright RGB camera: x right, y down, z forward."""

from dataclasses import dataclass

import numpy as np

from scanpath3d.pipeline.geometry import Array, length

IMAGE_PX = 224
GRID = 16  # the encoder's patches along each side


@dataclass(frozen=True)
class Camera:
    parameters: tuple[float, ...]  # f, cx, cy, k0..k5, p0, p1, s0..s3; pixel centres are at whole numbers
    size: tuple[int, int]  # width, height
    valid_radius_px: float
    max_angle_rad: float

    def _radial(self, theta: Array) -> Array:
        return np.asarray(theta * np.polyval([*self.parameters[8:2:-1], 1.0], theta**2))

    def _decentring(self, xy: Array) -> Array:
        p0, p1, s0, s1, s2, s3 = self.parameters[9:]
        x, y = xy[..., 0], xy[..., 1]
        q = x * x + y * y
        du = p0 * (2 * x * x + q) + 2 * p1 * x * y + s0 * q + s1 * q * q
        dv = p1 * (2 * y * y + q) + 2 * p0 * x * y + s2 * q + s3 * q * q
        return np.stack([du, dv], axis=-1)

    def project(self, points: Array) -> tuple[Array, Array]:
        """Pixels `[..., 2]` of camera-frame points `[..., 3]`, and whether each is in view.

        A point beyond the lens's angle limit is held at that limit, so that every forecast has a pixel.
        """
        off_axis = length(points[..., :2])
        theta = np.arctan2(off_axis, points[..., 2])
        xy = points[..., :2] * (self._radial(theta.clip(max=self.max_angle_rad)) / off_axis.clip(1e-12))[..., None]
        offset = self.parameters[0] * (xy + self._decentring(xy))
        pixels = offset + self.parameters[1:3]
        inside = ((pixels >= -0.5) & (pixels <= np.array(self.size) - 0.5)).all(axis=-1)
        return pixels, inside & (theta <= self.max_angle_rad) & (length(offset) <= self.valid_radius_px)

    def to_image(self, points: Array) -> tuple[Array, Array]:
        """As `project`, in image lengths: 0 at the left or top edge, 1 at the other."""
        pixels, visible = self.project(points)
        return (pixels + 0.5) / self.size, visible

    def rays(self, image_points: Array) -> Array:
        """Unit directions `[..., 3]` through points `[..., 2]` in image lengths, held within the angle limit."""
        distorted = (image_points * self.size - 0.5 - self.parameters[1:3]) / self.parameters[0]
        xy = distorted
        for _ in range(3):  # the decentring terms are about 1e-3, so each round gains three digits
            xy = distorted - self._decentring(xy)
        angles = np.linspace(0, self.max_angle_rad, 4096)
        radius = length(xy)
        theta = np.interp(radius, self._radial(angles), angles)
        return np.concatenate([xy * (np.sin(theta) / radius.clip(1e-12))[..., None], np.cos(theta)[..., None]], -1)

    def grid_rays(self, side: int) -> Array:
        """`[side * side, 3]` directions through the cells of a square grid over the image, row by row."""
        centres = (np.arange(side) + 0.5) / side
        return self.rays(np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2))
