"""The room: boxes, and exact ray hits on them. The world is ADT's: metres, y up, the floor at 0."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.geometry import Array, box_crossing, pose_of, rotation, unit


@dataclass(frozen=True)
class Box:
    name: str
    category: str
    size: tuple[float, float, float]
    centre: tuple[float, float, float]  # for an item, unused: each sequence places it
    colour: tuple[int, int, int]
    yaw_deg: float = 0.0

    @property
    def half(self) -> Array:
        return np.array([side / 2 for side in self.size])

    @property
    def pose(self) -> Array:
        return pose_of(np.array(self.centre), Rotation.from_euler("y", self.yaw_deg, degrees=True))


_SCREEN = (0.8, 0.5, 0.06)
_OFF = (40, 42, 48)
BOXES = [
    Box("RoomShell", "shelter", (7.0, 2.7, 6.0), (0, 1.35, 0), (205, 200, 190)),
    Box("DiningTable", "table", (1.8, 0.75, 1.0), (0, 0.375, 0), (150, 105, 60)),
    Box("Counter", "table", (0.7, 0.9, 2.2), (2.55, 0.45, 0), (225, 225, 230)),
    Box("Sideboard", "table", (0.6, 0.8, 1.8), (-2.5, 0.4, 0.1), (95, 65, 45), 4),
    Box("Sofa", "sofa", (2.0, 0.8, 0.8), (-0.6, 0.4, 2.5), (60, 95, 150)),
    Box("Bookcase", "shelf", (1.0, 2.0, 0.35), (2.6, 1.0, -2.75), (125, 60, 50)),
    Box("Fridge", "fridge", (0.7, 1.8, 0.7), (3.0, 0.9, 2.5), (180, 195, 200), 20),
    Box("Armchair", "chair", (0.8, 0.9, 0.8), (-2.6, 0.45, -2.2), (70, 130, 90), 35),
    Box("Plant", "plant", (0.4, 1.4, 0.4), (-3.0, 0.7, 2.5), (40, 150, 50), 45),
    Box("Door", "door", (0.9, 2.1, 0.08), (0.1, 1.05, -2.95), (170, 130, 90)),
    Box("Screen_1", "screen", _SCREEN, (-1.3, 1.5, -2.95), _OFF),
    Box("Screen_2", "screen", _SCREEN, (1.3, 1.3, -2.95), _OFF),
    Box("Screen_3", "screen", _SCREEN, (3.45, 1.5, -1.2), _OFF, 90),
    Box("Screen_4", "screen", _SCREEN, (3.45, 1.6, 1.1), _OFF, 90),
    Box("Screen_5", "screen", _SCREEN, (1.4, 1.2, 2.95), _OFF),
    Box("Screen_6", "screen", _SCREEN, (-1.2, 1.6, 2.95), _OFF),
    Box("Screen_7", "screen", _SCREEN, (-3.45, 1.5, 1.2), _OFF, 90),
    Box("Screen_8", "screen", _SCREEN, (-3.45, 1.4, -1.2), _OFF, 90),
    Box("Mug", "item", (0.10, 0.12, 0.10), (0, 0, 0), (210, 40, 40)),
    Box("Book", "item", (0.22, 0.05, 0.16), (0, 0, 0), (40, 60, 190)),
    Box("CerealBox", "item", (0.19, 0.28, 0.07), (0, 0, 0), (60, 170, 170)),
    Box("Bowl", "item", (0.20, 0.09, 0.20), (0, 0, 0), (240, 240, 235)),
    Box("Vase", "item", (0.12, 0.30, 0.12), (0, 0, 0), (150, 60, 170)),
]
SCREENS = [i for i, box in enumerate(BOXES) if box.category == "screen"]
ITEMS = [i for i, box in enumerate(BOXES) if box.category == "item"]
FIXTURES = [i for i, box in enumerate(BOXES) if box.category not in ("shelter", "item")]
_HALVES = np.array([box.half for box in BOXES])

# Where items can stand: the table's edge, the counter and the sideboard.
SHELVES = np.array(
    [(x, 0.75, z) for x in (-0.7, 0, 0.7) for z in (-0.35, 0.35)]
    + [(2.4, 0.9, z) for z in (-0.6, 0.5)]
    + [(-2.4, 0.8, z) for z in (-0.4, 0.6)]
)


def trace(poses: Array, origin: Array, directions: Array) -> tuple[Array, Array, Array]:
    """First hits of unit rays `[n, 3]` from one point, on the boxes at `poses` `[boxes, 7]`.

    Returns distances `[n]` in metres, box indices `[n]`, and the hit points `[n, 3]` in their box's frame.
    """
    turns = rotation(poses).as_matrix().astype(directions.dtype)
    starts = np.einsum("bi,bij->bj", origin - poses[:, :3], turns).astype(directions.dtype)
    # Only rays that enter the cone about a box's bounding sphere are tested against it.
    radii_squared = (_HALVES**2).sum(axis=1) / (starts**2).sum(axis=1)
    cone = np.where(radii_squared < 1, np.sqrt(1 - radii_squared.clip(max=1)) - 1e-4, -2)
    facing = unit(poses[:, :3] - origin).astype(directions.dtype) @ directions.T >= cone[:, None]

    distances = np.full(len(directions), np.inf, directions.dtype)
    hit = np.zeros(len(directions), int)
    points = np.zeros_like(directions)
    for index in np.flatnonzero(facing.any(axis=1)):
        rays = np.flatnonzero(facing[index])
        local = directions[rays] @ turns[index]
        half = _HALVES[index].astype(directions.dtype)
        enter, leave = box_crossing(starts[index], local, -half, half)
        found = np.where(enter > 0, enter, leave)  # the room is seen from inside
        nearer = (leave >= enter) & (found > 0) & (found < distances[rays])
        rays = rays[nearer]
        distances[rays] = found[nearer]
        hit[rays] = index
        points[rays] = starts[index] + found[nearer, None] * local[nearer]
    return distances, hit, points


_COLOURS = np.array([box.colour for box in BOXES], np.float32)
_LIT = np.array([255, 190, 30], np.float32)
_FLOOR = np.array([160, 135, 105], np.float32)


def render(poses: Array, lit: Array, world_camera: Array, rays: Array) -> Array:
    """uint8 colours `[n, 3]` along camera-frame rays `[n, 3]`. `lit` `[boxes]` says which screens are on."""
    turn = rotation(world_camera).as_matrix().astype(np.float32)
    distances, hit, points = trace(poses, world_camera[:3], rays @ turn.T)
    face = np.abs(points / _HALVES.astype(np.float32)[hit]).argmax(axis=1)
    colours = np.where(lit[:, None], _LIT, _COLOURS)[hit]
    colours[(hit == 0) & (points[:, 1] < 1e-3 - _HALVES[0, 1])] = _FLOOR
    cells = np.floor(points * np.where(hit == 0, np.float32(2), np.float32(8))[:, None] + 0.37).astype(np.int32)
    chequer = 1 - 0.12 * ((cells[:, 0] + cells[:, 1] + cells[:, 2]) & 1)
    light = np.where(lit[hit], 1, np.array([0.8, 1.0, 0.9])[face] / (1 + 0.04 * distances))
    return np.asarray((colours * (chequer * light)[:, None].astype(np.float32)).astype(np.uint8))


def point_cloud(random: np.random.Generator) -> tuple[Array, Array]:
    """A semi-dense SLAM cloud of what never moves: world points `[n, 3]`, and each one's stated error `[n]` in metres.

    It follows Meta's example recording: 100,000 points, of which 27,000 are stated to be within 1 cm, and those
    bunch on texture (a median 17 mm apart) and leave the rest bare.
    """
    still = np.array([0, *FIXTURES])
    areas = (_HALVES[still].prod(axis=1, keepdims=True) / _HALVES[still]).ravel()
    patches = 1000
    each = 100
    box, axis = np.divmod(random.choice(len(areas), patches, p=areas / areas.sum()), 3)
    half = _HALVES[still[box], None]
    local = random.uniform(-1, 1, (patches, 1, 3)) * half + random.normal(0, 0.05, (patches, each, 3))
    local = local.clip(-half, half)
    side = random.choice([-1, 1], patches) * half[np.arange(patches), 0, axis]
    local[np.arange(patches), :, axis] = side[:, None]
    poses = np.array([BOXES[index].pose for index in still])[box]
    points = (local @ rotation(poses).as_matrix().swapaxes(1, 2) + poses[:, None, :3]).reshape(-1, 3)
    errors = random.lognormal(np.log(0.0243), 1.45, len(points))
    noise_directions = unit(random.normal(size=points.shape))
    noise_m = random.normal(size=len(points)) * errors
    return points + noise_directions * noise_m[:, None], errors
