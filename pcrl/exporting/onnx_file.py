"""Writes a policy's graph as an ONNX file, once onnxruntime has agreed with it."""

import json
import logging
import warnings
from collections.abc import Mapping

import numpy as np
import onnx
import onnxruntime
import torch
from onnxscript import ir
from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

from common.errors import RunError
from common.specs import Arrays, Specs
from pcrl.exporting.graph import PolicyGraph

OPSET = 18


def _made_up_inputs(specs: Specs, batch: int) -> Arrays:
    rng, arrays = np.random.default_rng(batch), {}
    for name, spec in specs.items():
        draws: np.ndarray = rng.random((batch, *spec.shape))
        if name in ("order", "true_actions"):
            draws = draws.argsort(-1)
        scale = 256 if spec.dtype == "uint8" else 1
        arrays[name] = (draws * scale).astype(spec.dtype)
    return arrays


def _traced(graph: PolicyGraph) -> ir.Model:
    example = tuple(map(torch.from_numpy, _made_up_inputs(graph.inputs, 2).values()))
    batch = torch.export.Dim("batch")
    logging.getLogger("torch").setLevel(logging.CRITICAL)
    logging.getLogger("torch.onnx").setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                graph.eval(),
                example,
                input_names=list(graph.inputs),
                output_names=graph.outputs,
                dynamic_shapes=(tuple({0: batch} for _ in example),),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise RunError(f"torch cannot export this network: {cause:.300}") from error
    assert program
    return program.model


def _check(content: bytes, graph: PolicyGraph) -> None:
    """At another batch size than the traced one, which a user's encoder might have fixed."""
    inputs = _made_up_inputs(graph.inputs, 3)
    with torch.no_grad():
        expected = graph(*map(torch.from_numpy, inputs.values()))[1].numpy()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    fits = all(one.shape[0] == "batch" for one in session.get_inputs())
    tolerance = 1e-3 * max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
    # After a near tie the later agents' values may differ, so only the first's are compared.
    first = np.s_[:, 0] if expected.ndim == 3 and "order" not in inputs else np.s_[:]
    if not (
        fits and np.allclose(session.run(["q"], inputs)[0][first], expected[first], 0, tolerance)
    ):
        raise RunError("the exported graph does not give the network's values at every batch size")


def onnx_bytes(graph: PolicyGraph, facts: Mapping[str, object]) -> bytes:
    model = _traced(graph)
    ClearMetadataAndDocStringPass()(model)  # stack traces, with the exporter's file paths
    proto = ir.to_proto(model)
    onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in facts.items()})
    content = proto.SerializeToString()
    _check(content, graph)
    return content
