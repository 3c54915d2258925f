"""A 1000 x 1000 frame through `Model.diagnose`, against the paper's network alone in ONNX Runtime.

Run as `python -m benchmarks.thg_speed MODEL`, with any THG model trained on phantoms. One thread is timed by
the CPU's clock; two threads by the wall's, so that figure needs two idle cores.
"""

import sys
import time
from dataclasses import replace

import numpy as np

import unstained
from benchmarks.timing import report, seconds
from unstained.model.workers import held_to
from unstained.network.graph import ImageGraph
from unstained.network.paper import PaperNetwork
from unstained.runtime import Scorer
from unstained.thg import phantom
from unstained.thg.recipes import percentile_normalised


def paper_network_alone():
    """The layers and their pooling, without the embedding that the `paper` recipe adds."""
    graph = ImageGraph(1)
    logits = graph.layers(graph.floats(graph.fields), PaperNetwork().eval().layers)
    pooled = graph.op("Flatten", graph.mean(logits))
    return graph.serialise(scores=graph.op("Sigmoid", pooled), embedding=pooled, logit_map=logits)


def compare(model, frame, threads):
    clock = time.process_time if threads == 1 else time.perf_counter
    peer, pixels = Scorer(paper_network_alone(), threads), percentile_normalised(frame.read())[None]
    scorer = replace(model.scorer, scorer=Scorer(model.scorer.scorer.graph, threads))
    ours = replace(model, scorer=scorer)
    with held_to(threads):
        diagnosis = ours.diagnose(frame)
        report(
            f"{threads} thread(s), {diagnosis.fields_used} field(s), {diagnosis.verdict}",
            seconds(lambda: ours.diagnose(frame), 30, clock),
            "the paper's network",
            seconds(lambda: peer(pixels), 5, clock),
        )


if __name__ == "__main__":
    trained = unstained.load_model(sys.argv[1])
    tumour = phantom.frame(phantom.Tissue.TUMOUR, np.random.default_rng(0), (1000, 1000))
    for field_um in (256, 384):
        for count in (1, 2):
            compare(replace(trained, recipe=replace(trained.recipe, field_um=field_um)), tumour, count)
