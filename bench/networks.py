"""The benchmark networks, as PyTorch modules and as ONNX files."""

import logging
import warnings
from pathlib import Path

import torch
import torchvision

NAMES = ("resnet50", "mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0")
IMAGE = (3, 224, 224)


def build(name: str) -> torch.nn.Module:
    """A torchvision network with seeded weights, so that no download is needed.

    Its batch norms are given the statistics of seeded images. With their defaults, the signal fades
    to nothing in a deep network, and any two implementations would agree.
    """
    torch.manual_seed(0)
    network: torch.nn.Module = torchvision.models.get_model(name)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.2, 0.8)
            torch.nn.init.normal_(module.bias, 0.2, 0.2)
    with torch.no_grad():
        network.train()(torch.randn(4, *IMAGE))
    return network.eval()


def export(name: str, folder: Path, *, dynamo: bool = True) -> Path:
    """Writes the network with an open batch size, unless it is there already.

    The dynamo exporter keeps the weights in a file of their own, and the TorchScript one inline.
    """
    path = folder / f"{name}{'' if dynamo else '_torchscript'}.onnx"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            build(name),
            (torch.randn(2, *IMAGE),),
            path,
            input_names=["images"],
            output_names=["logits"],
            dynamo=dynamo,
            dynamic_shapes=({0: "batch"},) if dynamo else None,
            dynamic_axes=None if dynamo else {"images": {0: "batch"}},
            verbose=False,
        )
    return path
