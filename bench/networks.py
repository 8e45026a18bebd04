"""The benchmark networks, as PyTorch modules and as ONNX files."""

import logging
import types
import warnings
from pathlib import Path

import torch
from architectures import SWEEP, Architecture, from_torchvision
from onnxruntime import quantization

NAMES = ("resnet50", "mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0")
IMAGE = (3, 224, 224)
TOKENS = 128
STARTING_NEAR_ZERO = ("layer_scale", "head.weight", "in_proj_bias", "out_proj.bias", "grn.weight")


class MiniLM(torch.nn.Module):
    def __init__(self) -> None:
        import transformers  # It takes seconds to import, and only this network needs it.

        super().__init__()
        sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
        self.bert = transformers.BertModel(transformers.BertConfig(**sizes))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.bert(tokens).last_hidden_state
        return states


def architecture(name: str) -> Architecture:
    """MiniLM, one of the sweep, or any of torchvision's classifiers."""
    if name == "minilm":
        return Architecture(MiniLM, (TOKENS,), takes_tokens=True)
    return SWEEP.get(name) or from_torchvision(name)


def example(name: str, batch: int) -> torch.Tensor:
    seeded, kind = torch.Generator().manual_seed(batch), architecture(name)
    if kind.takes_tokens:
        return torch.randint(1000, 20000, (batch, *kind.shape), generator=seeded)
    return torch.randn(batch, *kind.shape, generator=seeded)


def build(name: str) -> torch.nn.Module:
    """A network with seeded weights so that no download is needed.

    Its batch norms are given the statistics of seeded images. With their defaults, the signal fades
    to nothing in a deep network, and any two implementations would agree. The same goes for ViT's
    head, which starts as zeros, and layer scales.
    """
    torch.manual_seed(0)
    network = architecture(name).build()
    for path, parameter in network.named_parameters():
        if path.endswith(STARTING_NEAR_ZERO):
            torch.nn.init.normal_(parameter, 0, 0.1)
    norms = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        torch.nn.init.uniform_(norm.weight, 0.2, 0.8)
        torch.nn.init.normal_(norm.bias, 0.2, 0.2)
    if norms:
        network.eval()
        for norm in norms:
            norm.train()
        with torch.no_grad():
            network(example(name, 4))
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
            (example(name, 2),),
            path,
            input_names=["images"],
            output_names=["logits"],
            dynamo=dynamo,
            dynamic_shapes=({0: "batch"},) if dynamo else None,
            dynamic_axes=None if dynamo else {"images": {0: "batch"}},
            verbose=False,
        )
    return path


def export_quickly(name: str, folder: Path) -> Path:
    return export(name, folder, dynamo=architecture(name).needs_dynamo)


def quantized(model: Path, *, unsigned: bool = False) -> Path:
    """In int8, from ONNX Runtime's quantiser in the form that it advises.

    That is QDQ for an image network, and dynamic for a transformer. With `unsigned`, QDQ has
    activations in u8, which x86's runtimes prefer.
    """
    path = model.with_stem(f"{model.stem}_{'u' if unsigned else ''}int8")
    if path.exists():
        return path
    if model.stem == "minilm":
        quantization.quantize_dynamic(model, path, per_channel=True)
    else:
        feeds = iter([{"images": example(model.stem.removesuffix("_torchscript"), 4).numpy()}])
        reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
        kind = quantization.QuantType.QUInt8 if unsigned else quantization.QuantType.QInt8
        quantization.quantize_static(model, path, reader, per_channel=True, activation_type=kind)
    return path
