"""The finished lean network: its logit map and field scores, in NumPy and as an ONNX graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from unstained.classes import Classes
from unstained.imaging.texture import PATTERNS
from unstained.network import encoding
from unstained.network.encoding import BLOCK, SCALES, SMALLEST_CELLS, textures, tissue_mask
from unstained.network.experts import Floats, Linear
from unstained.network.graph import ImageGraph
from unstained.network.lean import WIDTH, LeanNetwork, cell_pools

HANDICAP_RANGE = (1.0, 3.0)
"""In log odds. Typical tumour lies about 3.5 from the boundary, so a window of it can always win."""
_HANDICAP_PER_SQUARE = 0.7
_COARSER_NOVELTY = (1.0, 1.0, 1.0, 0.4)
"""The weight in the embedding of each scale after the finest. The coarsest has few samples, and is noisy."""
_LEARNED_NOVELTY = 0.3
"""The filters were taught to overlook all but the label, so they are worse at noticing what is new."""
_RIM_ALLOWANCE = 0.4
"""A power of a field's share of tissue. Chance alone would call for 0.5, and a patient's own traits for 0."""


@dataclass(frozen=True, eq=False)
class LeanScorer:
    """A cell's logits are linear in its pattern shares and in the filters' last layer.

    A field's logits are the mean over its tissue, unless one window is so much more like tumour that it wins
    despite a handicap. So tumour in one corner is not averaged away by the normal tissue beside it.
    """

    network: LeanNetwork
    head: Linear
    """Takes the textures (scales x channels x patterns), then the last layer."""
    classes: Classes
    window_cells: int
    handicap: float = HANDICAP_RANGE[1]

    @property
    def _overhang(self) -> int:
        """How far windows reach past the field, so that even the smallest field has one."""
        return max(0, self.window_cells - SMALLEST_CELLS + 1) // 2

    def logit_map(self, encoded: NDArray[np.uint8]) -> Floats:
        """Classes x rows x columns, and NaN off the tissue."""
        texture, learned = textures(encoded), self.network.cells(encoded)[..., -WIDTH:]
        logits = self.head(np.concatenate([texture.reshape(*texture.shape[:2], -1), learned], axis=2))
        return np.where(tissue_mask(encoded), logits.transpose(2, 0, 1), np.nan)

    def scores(self, encoded: NDArray[np.uint8]) -> Floats:
        whole, best_window = self._log_odds(encoded)
        return np.asarray(softmax(np.maximum(whole, best_window - self.handicap)))

    def suited_to(self, normal: Sequence[NDArray[np.uint8]]) -> Self:
        """With the handicap that these normal fields call for.

        The patchier normal tissue is, the less one window proves. As for any Gaussian noise in log odds,
        the allowance grows with the square of how far windows stray.
        """
        strays = [np.max(best - whole) for whole, best in map(self._log_odds, normal)]
        return replace(
            self, handicap=float(np.clip(_HANDICAP_PER_SQUARE * np.median(strays) ** 2, *HANDICAP_RANGE))
        )

    def _log_odds(self, encoded: NDArray[np.uint8]) -> tuple[Floats, Floats]:
        """Each class's odds against normal: over the whole field, and in the window where they are best."""
        logits = self.logit_map(encoded)
        mean = np.nanmean(logits, axis=(1, 2), keepdims=True)
        if not self.classes.detects:
            return mean.ravel(), mean.ravel()
        # Where a window holds no tissue, the field's mean stands in.
        excess = np.pad(np.nan_to_num(logits - mean), [(0, 0), *[(self._overhang, self._overhang)] * 2])
        windows = sliding_window_view(excess, (self.window_cells,) * 2, axis=(1, 2)).mean(axis=(3, 4))
        whole, windows = (
            one - logsumexp(one[~self.classes.is_tumour], axis=0) for one in (mean, mean + windows)
        )
        return whole.ravel(), windows.max(axis=(1, 2))

    def export(self, texture: Floats, learned: Floats, *, watch_finest: bool) -> bytes:
        """The graph. The training fields' pooled features set the scale of its embedding.

        Any resampling changes the finest scale, so that should be watched only if the score depends on it.
        """
        channels = texture.shape[2]
        graph = ImageGraph(2 * channels)
        layers = self._learned(graph, graph.floats(graph.span(graph.fields, 1, 0, channels)))
        planes = graph.span(graph.fields, 1, channels, 2 * channels)
        planes = graph.span(graph.span(planes, 2, BLOCK, -BLOCK), 3, BLOCK, -BLOCK)
        # This puts the slots along the channel axis, each slot's image channels side by side.
        slots = graph.op("SpaceToDepth", graph.floats(planes), blocksize=BLOCK)
        tissue = graph.span(slots, 1, encoding.TISSUE_SLOT * channels, encoding.TISSUE_SLOT * channels + 1)
        shares = graph.span(slots, 1, 0, SCALES * PATTERNS * channels)
        by_slot = np.arange(texture[0].size).reshape(texture.shape[1:]).swapaxes(1, 2).ravel()
        matrix = np.concatenate([self.head.matrix[by_slot], self.head.matrix[-WIDTH:]])
        features = graph.op("Concat", shares, layers[-1], axis=1)
        logits = graph.op("Conv", features, matrix.T[..., None, None], self.head.offset)

        def over_tissue(maps: str) -> str:
            return graph.op("Div", graph.mean(graph.op("Mul", maps, tissue)), graph.mean(tissue))

        pooled = graph.op("Flatten", over_tissue(graph.op("Concat", shares, *layers, axis=1)))
        familiar = np.hstack([texture.reshape(len(texture), -1)[:, by_slot], learned])
        say = np.repeat([float(watch_finest), *_COARSER_NOVELTY], PATTERNS * channels)
        say = np.append(say, [_LEARNED_NOVELTY] * learned.shape[1])
        embedding = graph.op("Mul", graph.standardised(graph.op("Sqrt", pooled), np.sqrt(familiar)), say)
        # A mean over fewer cells strays further by chance, which must not make the specimen's rim unfamiliar.
        steadiness = graph.op("Pow", graph.op("Flatten", graph.mean(tissue)), _RIM_ALLOWANCE)
        return graph.serialise(
            scores=self._pool(graph, logits, over_tissue(logits), tissue),
            embedding=graph.op("Mul", embedding, steadiness),
            logit_map=graph.op("Where", graph.op("Greater", tissue, 0), logits, np.nan),
        )

    def _learned(self, graph: ImageGraph, pixels: str) -> list[str]:
        """As `LeanNetwork.cells`."""
        maps = graph.op("Mul", graph.op("Sub", pixels, encoding.GREY), 1 / encoding.LEVELS_PER_UNIT)
        pools, pooled = cell_pools(), []
        for index, block in enumerate(self.network.blocks):
            maps = graph.layers(maps, block)
            if index in pools:
                kernel, stride = pools[index]
                pooled.append(graph.op("AveragePool", maps, kernel_shape=[kernel] * 2, strides=[stride] * 2))
        return pooled

    def _pool(self, graph: ImageGraph, logits: str, mean: str, tissue: str) -> str:
        """As `scores`."""
        windows = graph.op(
            "AveragePool",
            graph.op("Mul", graph.op("Sub", logits, mean), tissue),
            kernel_shape=[self.window_cells] * 2,
            pads=[self._overhang] * 4,
            count_include_pad=1,
        )
        if self.classes.detects:
            whole, windows = (
                self._against_normal(graph, one) for one in (mean, graph.op("Add", windows, mean))
            )
            mean = graph.op("Max", whole, graph.op("Sub", graph.op("GlobalMaxPool", windows), self.handicap))
        return graph.op("Softmax", graph.op("Flatten", mean))

    def _against_normal(self, graph: ImageGraph, logits: str) -> str:
        normal = graph.op(
            "Gather", logits, graph.constant(np.flatnonzero(~self.classes.is_tumour), np.int64), axis=1
        )
        return graph.op("Sub", logits, graph.op("ReduceLogSumExp", normal, graph.constant([1], np.int64)))
