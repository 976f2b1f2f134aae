"""Near-duplicate images, such as resized or re-saved copies, slight crops and the frames of one shot.

No one distance tells them from look-alikes: two handwritten ones are closer than a photo and its crop. What marks
copies is that they stand apart, being much nearer to each other than to anything else. This is Lowe's (2004) ratio
test, for groups of any size.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

_CELLS, _SAMPLES = 8, 32  # Along a side: the cells of a thumbnail, and the most pixels that are read for them.
_LEAST_SIDE = 20  # Fewer pixels do not tell a copy from a look-alike.
_FAINTEST = 2.0  # Less contrast than this, in levels, is not stretched.
_FARTHEST, _STEP, _RUNGS = 0.55, 1.1, 32
_GAP = 4  # In rungs: the rest must be about 1.5 times as far from a group as its members are from each other.
_LARGEST_SHARE = 1 / 3  # Of a class. What stands apart and is larger is the look of the class itself.
_TREES, _LEAF, _NEIGHBOURS = 4, 512, 8
_CHUNK = 1024


def join_near_duplicates(images: np.ndarray, groups: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """`groups`, which are equal for exact copies among the uint8 NHWC `images`, with near-duplicates made equal too.

    An image with no near-duplicate keeps its number. The time is close to linear in the number of images.
    """
    numbers, first, number_of = np.unique(groups, return_index=True, return_inverse=True)
    if len(first) < 3 or max(images.shape[1:3]) < _LEAST_SIDE:
        return groups
    chunks = (images[start : start + _CHUNK] for start in range(0, len(images), _CHUNK))
    links = minimum_spanning_tree(_nearest(np.concatenate(list(map(_thumbnails, chunks)))[first])).tocoo()
    _, class_of, counts = np.unique(np.asarray(labels)[first], return_inverse=True, return_counts=True)
    return numbers[_isolated(links, np.maximum(2, _LARGEST_SHARE * counts)[class_of])][number_of]


def _thumbnails(images: np.ndarray) -> np.ndarray:
    """Blurred thumbnails as vectors of length 1 at most, in which brightness and contrast do not count."""
    _, height, width, _ = images.shape
    pixels = images[:, :: -(-height // _SAMPLES), :: -(-width // _SAMPLES)].transpose(0, 3, 1, 2).astype(np.float32)
    cells = (_tents(pixels.shape[2]) @ pixels @ _tents(pixels.shape[3]).T).reshape(len(images), -1)
    cells -= cells.mean(1, keepdims=True)
    return cells / np.maximum(np.linalg.norm(cells, axis=1, keepdims=True), _FAINTEST * cells.shape[1] ** 0.5)


def _tents(side: int) -> np.ndarray:
    """(cells, side) weights that average the pixels about each cell's centre."""
    cells = min(_CELLS, side)
    weights = np.maximum(0, 1 - abs((np.arange(side) + 0.5) * cells / side - (np.arange(cells)[:, None] + 0.5)))
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _nearest(points: np.ndarray) -> sparse.csr_array:
    """The distances from each point to a few of its nearest, as a forest of random projection trees finds them."""
    rng, count = np.random.default_rng(0), len(points)
    graph = sparse.csr_array((count, count), dtype=np.float32)
    for _ in range(_TREES if count > _LEAF else 1):
        edges = []
        for rows in _leaves(points, np.arange(count), rng):
            leaf, most = points[rows], min(_NEIGHBOURS, len(rows) - 1)
            lengths = np.square(leaf).sum(1)
            squares = lengths[:, None] + lengths - 2 * leaf @ leaf.T
            np.fill_diagonal(squares, np.inf)
            near = np.argpartition(squares, most - 1)[:, :most]
            edges.append((np.take_along_axis(squares, near, 1).ravel(), rows.repeat(most), rows[near.ravel()]))
        squares, starts, ends = map(np.concatenate, zip(*edges, strict=True))
        distances = np.sqrt(np.maximum(squares, 1e-9))  # In a sparse graph, 0 would mean no edge.
        graph = graph.maximum(sparse.csr_array((distances, (starts, ends)), shape=graph.shape))
    return graph


def _leaves(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """`rows`, halved again and again along the line through two of their points."""
    if len(rows) <= _LEAF:
        yield rows
        return
    one, other = points[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(points[rows] @ (one - other))], 2):
        yield from _leaves(points, half, rng)


def _isolated(links: sparse.coo_array, largest: np.ndarray) -> np.ndarray:
    """For each point, the first of the widest group around it that stands apart and has at most `largest` members."""
    leaders, seen = np.arange(len(largest)), []
    for reach in _FARTHEST * _STEP ** np.arange(1 - _RUNGS, _GAP + 1):
        near = links.data <= reach
        graph = sparse.coo_array((links.data[near], (links.row[near], links.col[near])), shape=links.shape)
        _, first, group_of, sizes = np.unique(connected_components(graph, directed=False)[1], True, True, True)
        seen.append((first[group_of], sizes[group_of]))
        if len(seen) > _GAP:
            leader, size = seen.pop(0)
            refused = leader[(size < sizes[group_of]) | (size > largest)]
            leaders = np.where(np.isin(leader, refused), leaders, leader)
    return leaders
